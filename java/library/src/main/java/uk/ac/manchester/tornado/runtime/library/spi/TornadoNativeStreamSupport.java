package uk.ac.manchester.tornado.runtime.library.spi;

/**
 * Names the phases of a program. Every device implements this. The ranges go to the timeline that {@code
 * -Dupdraft.timeline} writes, and not to NVIDIA's tools.
 */
public interface TornadoNativeStreamSupport {
    /** Starts a range on this thread. Ranges nest. */
    void nvtxRangePush(String name);

    /** Ends this thread's innermost range, if it has one. */
    void nvtxRangePop();
}
