package uk.ac.manchester.tornado.api.enums;

/** The kinds of device. */
public enum TornadoDeviceType {
    /** The driver does not say. */
    UNKNOWN,
    /** The driver's default. */
    DEFAULT,
    /** The host's processor. */
    CPU,
    /** A graphics processor, discrete or integrated. */
    GPU,
    /** Programmable logic. */
    FPGA,
    /** Another dedicated processor. */
    ACCELERATOR,
    /** A device with fixed functions. */
    CUSTOM,
    /** Any kind. */
    ALL
}
