package dev.updraft.engine;

import java.util.List;

/**
 * Something that executes plans: the native runtime, or the JVM device. Implementations are thread-safe.
 *
 * <p>The public API checks its input before calling an engine, so an engine may assume that indices are in range.
 */
public interface Engine {
    /**
     * Lists the best device alone, starting no more drivers than it takes to find it.
     *
     * @return one device, or none if the engine has none
     */
    List<Device> preferredDevice();

    /** Lists every device, best first, starting all drivers. A device keeps its {@link Device#id() id} for good. */
    List<Device> devices();

    /** Says, one line each, why drivers that were found cannot be used. Starts all drivers. */
    List<String> problems();

    /** Opens a plan. Nothing is compiled or allocated until it is needed. */
    Session open(List<Graph> graphs);
}
