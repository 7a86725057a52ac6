package dev.updraft.bridge;

import static java.nio.file.attribute.PosixFilePermission.OWNER_EXECUTE;
import static java.nio.file.attribute.PosixFilePermission.OWNER_READ;
import static java.nio.file.attribute.PosixFilePermission.OWNER_WRITE;

import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;

/** A new, short-lived folder whose contents no other user can write or replace. */
final class PrivateFolder implements AutoCloseable {
    private static final String PREFIX = "updraft-";
    private static final int ROOT = 0;

    /** Long enough for another process to have loaded what it unpacked. */
    private static final long IN_USE_MILLIS = 60_000;

    /** In a user namespace, as under Apptainer, root's folders seem to be this user's. */
    private static final int UNMAPPED = 65534;

    private static final int WRITABLE_BY_OTHERS = 0022;
    private static final int STICKY = 01000;

    private final Path path;
    private final List<Path> files = new ArrayList<>();

    private PrivateFolder(Path path) {
        this.path = path;
        // The JVM may exit while a daemon thread is using the folder, and Windows keeps a loaded library until then.
        path.toFile().deleteOnExit();
    }

    /**
     * Creates the folder, or throws if {@code parent} is no safe place for it.
     *
     * <p>{@link Files#createTempDirectory} would start {@code SecureRandom}, which is slow. The name need not be
     * secret, because creation fails if it is taken.
     */
    static PrivateFolder createIn(Path parent) throws IOException {
        Path path = parent.toRealPath().resolve(PREFIX.concat(Long.toHexString(System.nanoTime())));
        if (!FileSystems.getDefault().supportedFileAttributeViews().contains("unix")) {
            removeLeftovers(parent);
            return new PrivateFolder(Files.createDirectory(path));
        }
        // Parsing "rwx------" makes an EnumSet, whose reflection takes milliseconds to start.
        Files.createDirectory(
                path, PosixFilePermissions.asFileAttribute(Set.of(OWNER_READ, OWNER_WRITE, OWNER_EXECUTE)));
        PrivateFolder folder = new PrivateFolder(path);
        try {
            folder.checkAncestors();
        } catch (IOException e) {
            folder.close();
            throw e;
        }
        return folder;
    }

    /** Loads the JDK's classes that {@link #createIn} needs. */
    static void warmUp() {
        try {
            var _ = PosixFilePermissions.asFileAttribute(Set.of(OWNER_READ));
            var _ = Files.getAttribute(Path.of("/"), "unix:uid");
        } catch (IOException | UnsupportedOperationException e) {
            // Such a system does not need them.
        }
    }

    /** Deletes the libraries that earlier processes on Windows could not. It refuses for those that are still loaded. */
    static void removeLeftovers(Path parent) throws IOException {
        try (DirectoryStream<Path> folders = Files.newDirectoryStream(parent, PREFIX + "*")) {
            for (Path folder : folders) {
                if (folder.getFileName().toString().matches(PREFIX + "\\p{XDigit}+")
                        && Files.isDirectory(folder, LinkOption.NOFOLLOW_LINKS)
                        && System.currentTimeMillis() - folder.toFile().lastModified() > IN_USE_MILLIS
                        && folder.resolve(NativeLibrary.FILE_NAME).toFile().delete()) {
                    folder.toFile().delete();
                }
            }
        }
    }

    /** Whoever can rename an ancestor's entries can put another folder in this one's place. */
    private void checkAncestors() throws IOException {
        int user = (Integer) Files.getAttribute(path, "unix:uid");
        for (Path ancestor = path.getParent(); ancestor != null; ancestor = ancestor.getParent()) {
            int owner = (Integer) Files.getAttribute(ancestor, "unix:uid");
            int mode = (Integer) Files.getAttribute(ancestor, "unix:mode");
            boolean open = (mode & WRITABLE_BY_OTHERS) != 0 && (mode & STICKY) == 0;
            boolean isSystems = owner == ROOT || (owner == UNMAPPED && ancestor.getNameCount() <= 1);
            if (open || (owner != user && !isSystems)) {
                throw new IOException("another user can write to " + ancestor);
            }
        }
    }

    /** The path of a file that is deleted with the folder. */
    Path resolve(String name) {
        Path file = path.resolve(name);
        file.toFile().deleteOnExit();
        files.add(file);
        return file;
    }

    /** Deletes what can be deleted now. */
    @Override
    public void close() {
        for (Path file : files) {
            file.toFile().delete();
        }
        path.toFile().delete();
    }
}
