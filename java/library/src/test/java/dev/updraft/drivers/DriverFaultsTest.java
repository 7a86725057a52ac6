package dev.updraft.drivers;

import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Whichever driver call fails, the user gets the right answer or an exception that names the device and the cause. */
class DriverFaultsTest {
    private static final String LEVEL_ZERO = "-Dtornado.spirv.runtimes=levelzero";

    @ParameterizedTest
    @CsvSource({"OUT_OF_DEVICE_MEMORY, false", "UNKNOWN, false", "UNKNOWN, true"})
    void eachCallMayFail(String status, boolean fallback) throws Exception {
        Child.run(FailingDriver.class, status, LEVEL_ZERO, "-Dtornado.recover.bailout=" + fallback)
                .succeeded()
                .said("survived failures");
    }

    @ParameterizedTest
    @ValueSource(ints = {5, 60})
    void aLostDeviceStaysLost(int call) throws Exception {
        Child.run(FailingDriver.class, "DEVICE_LOST", LEVEL_ZERO, "-Dfirst=" + call)
                .succeeded()
                .said("survived failures");
    }
}
