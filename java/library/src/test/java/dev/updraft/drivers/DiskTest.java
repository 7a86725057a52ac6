package dev.updraft.drivers;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Whole programs unpack the library and keep their kernels, whatever the state of their folders. */
class DiskTest {
    @TempDir
    Path folder;

    private Child probe() throws Exception {
        return Child.run(Probe.class, "pick", "-Djava.io.tmpdir=" + folder, "-Dupdraft.cache.dir=" + folder)
                .succeeded();
    }

    private static List<Path> contents(Path parent) throws Exception {
        try (Stream<Path> files = Files.list(parent)) {
            return files.toList();
        }
    }

    @Test
    void programsThatStartTogetherShareTheFoldersAndMendADamagedKernel() throws Exception {
        try (ExecutorService pool = Executors.newCachedThreadPool()) {
            for (Future<Child> child : pool.invokeAll(Collections.<Callable<Child>>nCopies(3, this::probe))) {
                assertEquals("", child.get().output());
            }
        }
        assertEquals(List.of(folder.resolve("kernels")), contents(folder));
        Path entry = contents(folder.resolve("kernels")).getFirst();
        byte[] damaged = Files.readAllBytes(entry);
        damaged[damaged.length / 2] ^= 4;
        Files.write(entry, damaged);
        probe();
        assertNotEquals(-1, Arrays.mismatch(damaged, Files.readAllBytes(entry)));
    }

    @Test
    void foldersThatCannotBeUsedAreSkipped() throws Exception {
        Path file = Files.createFile(folder.resolve("file"));
        Map<String, String> environment =
                Map.of("HOME", file.toString(), "XDG_CACHE_HOME", "", "XDG_RUNTIME_DIR", folder.toString());
        Child.run(environment, Probe.class, "pick", "-Djava.io.tmpdir=" + file, "-Duser.home=" + file)
                .succeeded();
        assertEquals(List.of(file), contents(folder));
    }
}
