import java.nio.file.Files;
import java.nio.file.Path;
import javax.tools.ToolProvider;

/** Compiles a generated class again and again, until it has used the given seconds of processor time. */
public class Compile {
    static final String METHOD = """
        static java.util.Map<Integer, java.util.List<String>> group%d(java.util.List<String> words) {
            return words.stream().filter(word -> word.length() > %d).map(String::trim)
                .collect(java.util.stream.Collectors.groupingBy(String::length));
        }
        """;

    public static void main(String[] args) throws Exception {
        var source = new StringBuilder("class Unit {\n");
        for (int index = 0; index < 100; index++) {
            source.append(METHOD.formatted(index, index));
        }
        Path folder = Files.createDirectories(Path.of("classes"));
        Path file = Files.writeString(folder.resolve("Unit.java"), source + "}\n");
        do {
            ToolProvider.getSystemJavaCompiler().run(null, null, null, file.toString());
        } while (ProcessHandle.current().info().totalCpuDuration().get().toSeconds() < Long.parseLong(args[0]));
    }
}
