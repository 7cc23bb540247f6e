/** main -> outer -> middle -> inner -> snapshot.so */
public class Calls {
    static void inner() { System.load(System.getProperty("user.dir") + "/snapshot.so"); }
    static void middle() { inner(); }
    static void outer() { middle(); }
    public static void main(String[] arguments) { outer(); }
}
