package dev.updraft.kernel;

/** How a routine that kernels run in place of the JDK's leaves a case to the JVM. */
final class Bailout {
    private Bailout() {}

    /** The compiler makes the task start again on the JVM device, with a notice. The texts must be literals. */
    static void unless(boolean holds, String cause, String advice) {
        if (!holds) {
            throw new IllegalStateException(cause + ". " + advice);
        }
    }
}
