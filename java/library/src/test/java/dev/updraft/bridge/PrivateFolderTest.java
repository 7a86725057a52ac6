package dev.updraft.bridge;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class PrivateFolderTest {
    @TempDir
    Path parent;

    private List<Path> contents() throws IOException {
        try (Stream<Path> files = Files.list(parent)) {
            return files.toList();
        }
    }

    @Test
    void isPrivateAndLeavesNothingBehind() throws IOException {
        try (PrivateFolder folder = PrivateFolder.createIn(parent)) {
            Path file = Files.writeString(folder.resolve("library"), "code");
            assertEquals(PosixFilePermissions.fromString("rwx------"), Files.getPosixFilePermissions(file.getParent()));
        }
        assertEquals(List.of(), contents());
    }

    private Path leftover(String name, long age) throws IOException {
        Path folder = Files.createDirectory(parent.resolve(name));
        Files.createFile(folder.resolve(NativeLibrary.FILE_NAME));
        return Files.setLastModifiedTime(folder, FileTime.fromMillis(System.currentTimeMillis() - age));
    }

    @Test
    void onlyOldFoldersOfItsOwnAreSweptAway() throws IOException {
        leftover("updraft-1a", 600_000);
        Set<Path> kept = Set.of(leftover("updraft-1b", 0), leftover("updraft-build", 600_000));
        PrivateFolder.removeLeftovers(parent);
        assertEquals(kept, Set.copyOf(contents()));
    }

    @Test
    void refusesAParentThatOthersCanWriteUnlessItIsSticky() throws IOException {
        Files.setAttribute(parent, "unix:mode", 0777);
        IOException refusal = assertThrows(IOException.class, () -> PrivateFolder.createIn(parent));
        assertEquals("another user can write to " + parent.toRealPath(), refusal.getMessage());
        assertEquals(List.of(), contents());
        Files.setAttribute(parent, "unix:mode", 01777);
        PrivateFolder.createIn(parent).close();
    }
}
