package dev.updraft.drivers;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The flags that choose a runtime, take capabilities away, and place files. */
class SelectionTest {
    private static final String SHOW = "-Dtornado.threadInfo=true";

    @TempDir
    Path folder;

    @Test
    void theFirstListedRuntimeIsTheDefault() throws Exception {
        Child.run(Probe.class, "pick", SHOW).succeeded().said("SPIRV OpenCL - ");
        Child.run(Probe.class, "pick", SHOW, "-Dtornado.spirv.runtimes= LevelZero, opencl")
                .succeeded()
                .said("SPIRV LevelZero - Test driver on ");
    }

    @Test
    void aPriorityMakesOpenClCTheDefault() throws Exception {
        Child.run(Probe.class, "pick", SHOW, "-Dtornado.opencl.priority=100")
                .succeeded()
                .said(": OPENCL");
    }

    @Test
    void aNamedRuntimeWithNoDeviceIsSkippedWithANotice() throws Exception {
        Map<String, String> noDriver =
                Map.of("ZE_ENABLE_ALT_DRIVERS", folder.resolve("none.so").toString());
        Child.run(noDriver, Probe.class, "pick", "-Dtornado.spirv.runtimes=levelzero,opencl")
                .succeeded()
                .said("names levelzero first, but it has no SPIR-V device")
                .said("using SPIRV OpenCL - ");
    }

    @Test
    void badFlagsAreErrorsEvenWithFallbackOn() throws Exception {
        String fallback = "-Dtornado.recover.bailout=true";
        Child.run(Probe.class, "pick", fallback, "-Dtornado.spirv.runtimes=vulkan")
                .failed()
                .said("opencl and levelzero");
        Child.run(Probe.class, "pick", fallback, "-Dtornado.spirv.version=1.6")
                .failed()
                .said("takes SPIR-V up to 1.4, not 1.6");
    }

    @Test
    void divisionAndSquareRootStayExactWithoutHardwareForThemOrDouble() throws Exception {
        Child.run(Probe.class, "divide", "-Dupdraft.device.without=exact-division,fp64")
                .succeeded();
    }

    @Test
    void doubleIsComputedInSoftwareWithANotice() throws Exception {
        Child.run(Probe.class, "widen", "-Dupdraft.device.without=fp64")
                .succeeded()
                .said("computed exactly in software")
                .said("Probe.java:");
        Child.run(Probe.class, "pick", "-Dupdraft.device.without=fp64,denormals,large-groups")
                .succeeded();
    }

    @Test
    void aSecondRunUsesTheCacheAndADamagedEntryIsRebuilt() throws Exception {
        Path cache = folder.resolve("my cache");
        String flag = "-Dupdraft.cache.dir=" + cache;
        Child.run(Probe.class, "pick", flag).succeeded();
        Path entry = filesIn(cache.resolve("kernels")).getFirst();
        var written = Files.getLastModifiedTime(entry);
        Child.run(Probe.class, "pick", flag).succeeded();
        assertEquals(written, Files.getLastModifiedTime(entry));

        byte[] damaged = Files.readAllBytes(entry);
        damaged[damaged.length / 2] ^= 1;
        Files.write(entry, damaged);
        Child.run(Probe.class, "pick", flag).succeeded();
        assertFalse(Arrays.equals(damaged, Files.readAllBytes(entry)));
    }

    @Test
    void codeIsDumpedForGpusThatAreNotThere() throws Exception {
        Child.run(Probe.class, "divide", "-Dupdraft.dump=" + folder, "-Dupdraft.dump.target=gfx950,pvc,sm_90")
                .succeeded();
        for (String ending : List.of("-gfx950-.*cl", "-pvc-.*spv", "-sm_90-.*ptx")) {
            assertEquals(
                    1,
                    filesIn(folder).stream()
                            .filter(file -> file.toString().matches(".*" + ending))
                            .count(),
                    ending);
        }
    }

    private static List<Path> filesIn(Path folder) throws Exception {
        try (Stream<Path> files = Files.list(folder)) {
            return files.toList();
        }
    }
}
