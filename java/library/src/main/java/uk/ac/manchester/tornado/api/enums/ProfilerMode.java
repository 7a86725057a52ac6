package uk.ac.manchester.tornado.api.enums;

/** Where the profiler's JSON goes. */
public enum ProfilerMode {
    /** It is printed after each execution. */
    CONSOLE,
    /** It is kept for {@code getProfileLog()}. */
    SILENT
}
