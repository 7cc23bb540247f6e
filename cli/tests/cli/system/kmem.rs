//! `perfdig kmem`.

use perfdig_testdata::{Recorder, TracepointSpec};

use super::{Tracer, assert_agrees, assert_says, kernel, lines, rows};
use crate::support::{Sandbox, data_lines};

const KMALLOC: usize = 0;
const KFREE: usize = 1;
const PAGE_ALLOC: usize = 2;
const PAGE_FREE: usize = 3;

fn allocations() -> Tracer {
    let flags = r#""pfn=%lu gfp_flags=%s", REC->pfn, __print_flags(REC->gfp_flags, "|", {8, "__GFP_MOVABLE"})"#;
    let formats = [
        TracepointSpec::new("kmem:kmalloc", "call_site,ptr,bytes_req,bytes_alloc"),
        TracepointSpec::new("kmem:kfree", "call_site,ptr"),
        TracepointSpec::new("kmem:mm_page_alloc", "pfn,order,gfp_flags,migratetype").printing(flags),
        TracepointSpec::new("kmem:mm_page_free", "pfn,order"),
    ];
    let (mut tracer, [pipe, mmap]) = (Tracer::new("x86_64", &formats), ["pipe_write", "vm_mmap_pgoff"].map(kernel));
    tracer.hit(0, 7, KMALLOC, &[pipe as i64, 0x1000, 40, 64]).hit(1, 8, KFREE, &[0, 0x1000]);
    tracer.hit(2, 7, KMALLOC, &[pipe as i64, 0x1000, 60, 64]).hit(3, 8, KMALLOC, &[mmap as i64, 0x2000, 500, 512]);
    tracer.cpu = 1;
    tracer.hit(4, 7, KFREE, &[0, 0x1000]).hit(5, 7, KFREE, &[0, 0x3000]).hit(6, 7, KFREE, &[0, 0]);
    tracer.stack = vec!["__alloc_pages_noprof", "pipe_write", "do_syscall_64"];
    tracer.hit(10, 7, PAGE_ALLOC, &[100, 0, 8, 1]).hit(11, 7, PAGE_ALLOC, &[104, 2, 8, 1]);
    tracer.hit(12, 7, PAGE_ALLOC, &[-1, 9, 8, 1]).hit(13, 7, PAGE_FREE, &[100, 0]).hit(14, 7, PAGE_FREE, &[200, 1]);
    tracer
}

#[test]
fn slabs_and_pages_add_up_as_in_perf() {
    let commands = [
        "kmem -i perf.data --slab --caller --raw-ip stat",
        "kmem -i perf.data --alloc -s bytes stat",
        "kmem -i perf.data --page stat",
    ];
    let but_for_types = |text: &str| data_lines(text).into_iter().filter(|line| !line.starts_with("Order")).collect();
    assert_agrees("kmem", &allocations().sandbox(), &commands, but_for_types);
}

/// `enum migratetype` in `mmzone.h` has had this order since Linux 4.4.
#[test]
fn migration_type_1_is_movable() {
    let sandbox = allocations().sandbox();
    assert!(
        lines(&sandbox, "kmem stat --page")
            .contains(&"Order Unmovable Movable Reclaimable Reserved CMA/Isolated".into())
    );
    let (command, columns) = ("kmem stat --page --caller --kallsyms kallsyms", "caller bytes migration_type gfp_flags");
    let wanted = ["pipe_write 16384 Movable __GFP_MOVABLE", "pipe_write 4096 Movable __GFP_MOVABLE"];
    assert_eq!(rows(&sandbox, command, columns), wanted);
    assert_eq!(rows(&sandbox, &format!("{command} --live"), columns), wanted[..1]);
}

#[test]
fn the_callers_of_pages_need_stacks() {
    let allocation = TracepointSpec::new("kmem:mm_page_alloc", "pfn,order,gfp_flags,migratetype");
    let sandbox = Sandbox::with_recording(&Recorder::of_tracepoints(&[allocation], 0, "x86_64", false).file());
    assert_says(&sandbox, "kmem stat --caller", 1, "lacks stacks, which `kmem --page --caller` needs");
    assert_says(&sandbox, "kmem stat", 0, "");
}

#[test]
fn filters_choose_allocations_whoever_frees_them() {
    let sandbox = allocations().sandbox();
    let command = "kmem stat --caller --kallsyms kallsyms --tid 7";
    assert_eq!(rows(&sandbox, command, "caller allocated_bytes ping_pongs"), ["pipe_write+10 128 1"]);
    assert!(lines(&sandbox, command).contains(&"Total bytes freed: 128".into()));
    assert_says(&sandbox, command, 0, "1 free left out");
    assert_says(&sandbox, "kmem stat --caller --alloc --format csv", 2, "one table");
    assert_says(&sandbox, "kmem stat --page --caller -s frag", 2, "for --slab");
}

#[test]
fn memory_is_not_silently_taken_for_leaked_when_no_frees_were_recorded() {
    let mut tracer =
        Tracer::new("x86_64", &[TracepointSpec::new("kmem:mm_page_alloc", "pfn,order,gfp_flags,migratetype")]);
    let sandbox = tracer.hit(0, 7, 0, &[100, 0, 8, 1]).sandbox();
    assert_says(&sandbox, "kmem stat --live --caller", 0, "kmem:mm_page_free was not recorded");
    assert_says(&sandbox, "kmem stat --tid 8", 0, "none passes the filters");
    assert!(!allocations().sandbox().run(&["kmem", "stat", "--slab", "--page"]).stderr.contains("counts as freed"));
}
