package uk.ac.manchester.tornado.api;

/** How TornadoVM 1 tried a plan on every device. Updraft accepts it and does no such search. */
public enum DRMode {
    /** One device after another. */
    SERIAL,
    /** All devices at once. */
    PARALLEL
}
