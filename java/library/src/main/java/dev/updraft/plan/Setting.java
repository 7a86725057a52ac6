package dev.updraft.plan;

/** The switches that a graph has. Each starts from its system property, and a plan's method can change it. */
public enum Setting {
    /** Contraction of products and sums. */
    FMA("withFMA", "tornado.enable.fma"),
    /** Reassociation and approximate functions. */
    FAST_MATH("withFastMath", "tornado.enable.fastMathOptimizations"),
    /** Printing of each launch's grid. */
    THREAD_INFO("withThreadInfo", "tornado.threadInfo"),
    /** Printing of each kernel's code. */
    PRINT_KERNEL("withPrintKernel", "tornado.printKernel");

    final String method;
    final String flag;

    Setting(String method, String flag) {
        this.method = method;
        this.flag = flag;
    }
}
