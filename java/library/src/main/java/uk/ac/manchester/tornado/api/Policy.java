package uk.ac.manchester.tornado.api;

/** What TornadoVM 1 compared when it tried a plan on every device. Updraft accepts it and does no such search. */
public enum Policy {
    /** The time of an execution, once compiled. */
    PERFORMANCE,
    /** The time of an execution, with its compilation. */
    END_2_END,
    /** Which device ends first. */
    LATENCY
}
