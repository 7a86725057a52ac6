package dev.updraft.bridge;

import dev.updraft.config.Flags;
import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.MalformedURLException;
import java.net.URISyntaxException;
import java.net.URL;
import java.net.URLConnection;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.security.CodeSource;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.jspecify.annotations.Nullable;

/**
 * Loads the native library that the jar carries.
 *
 * <p>Each class loader copies it into a new private folder, loads it and deletes the copy. Nothing is ever read back
 * from an earlier run, so there is no file to corrupt, to share between processes or to tamper with.
 */
public final class NativeLibrary {
    static final String FILE_NAME = System.mapLibraryName("updraft");
    private static final int COPY_BUFFER_BYTES = 1 << 18;

    private static boolean isLoaded;

    private NativeLibrary() {}

    /** Loads the library if it can, and then the drivers that are slow to start and surely needed. */
    public static void loadWithDrivers() {
        if (load() == null) {
            Native.loadDrivers();
        }
    }

    /** Starts the parts of the JDK that loading will use, so that another thread which is at it need not. */
    public static void warmUp() {
        PrivateFolder.warmUp();
        // The JDK formats a warning before it loads a library.
        var _ = String.format("%s%n", Native.class.getName());
    }

    /** Loads the library, unless that has been done. Returns null on success, or else one line that says why not. */
    static synchronized @Nullable String load() {
        String problem = isLoaded ? null : findAndLink();
        if (problem == null && !isLoaded) {
            Native.initialise(Native.class);
            isLoaded = true;
        }
        return problem;
    }

    private static @Nullable String findAndLink() {
        String build = Flags.path("updraft.library");
        try {
            if (build != null) {
                return loadBuild(Path.of(build));
            }
            String name = String.join("/", "dev/updraft/bridge", platform(), FILE_NAME);
            if (loadFromOwnJar(name)) {
                return null;
            }
            URL resource = NativeLibrary.class.getResource("/".concat(name));
            return resource != null ? loadCopy(resource) : "this jar has no native library for " + platform();
        } catch (MalformedURLException | InvalidPathException e) {
            return "-Dupdraft.library is not a path: " + e.getMessage();
        } catch (IllegalCallerException e) {
            return "the JVM denies Updraft native access (see --enable-native-access): " + e.getMessage();
        }
    }

    /**
     * The usual case, with no search of class loaders and no URL connection, which would hold up the driver's start by
     * about 10 ms. Returns false if anything is unusual, and leaves it to the general way to say what.
     */
    private static boolean loadFromOwnJar(String name) {
        CodeSource code = NativeLibrary.class.getProtectionDomain().getCodeSource();
        URL location = code == null ? null : code.getLocation();
        String parent = System.getProperty("java.io.tmpdir", "");
        if (location == null || !location.getProtocol().equals("file") || parent.isEmpty()) {
            return false;
        }
        try (ZipFile jar = new ZipFile(new File(location.toURI()))) {
            ZipEntry entry = jar.getEntry(name);
            if (entry != null) {
                unpackAndLink(jar.getInputStream(entry), Path.of(parent));
            }
            return entry != null;
        } catch (IOException | URISyntaxException | IllegalArgumentException | UnsatisfiedLinkError e) {
            return false;
        }
    }

    /** Debuggers need the file itself. It stays mapped for good, so only a loader that lasts as long may have it. */
    @SuppressWarnings("ReferenceEquality")
    private static @Nullable String loadBuild(Path library) throws MalformedURLException {
        if (NativeLibrary.class.getClassLoader() != ClassLoader.getSystemClassLoader()) {
            return loadCopy(library.toUri().toURL());
        }
        try {
            link(library);
            return null;
        } catch (UnsatisfiedLinkError e) {
            return "-Dupdraft.library: " + e.getMessage();
        }
    }

    private static @Nullable String loadCopy(URL source) {
        List<String> problems = new ArrayList<>();
        for (String parent : parents()) {
            try (InputStream library = open(source)) {
                unpackAndLink(library, Path.of(parent));
                return null;
            } catch (IOException | UnsatisfiedLinkError | InvalidPathException e) {
                if (e instanceof UnsatisfiedLinkError && usesMusl()) {
                    return "the native library needs glibc, and this system has musl. Use an image that is not Alpine's";
                }
                problems.add(parent + " (" + e + ")");
            }
        }
        // This needs no folder, but starting the JDK's linker takes tens of milliseconds.
        if (platform().startsWith("linux")) {
            try (InputStream library = open(source)) {
                Path file = MemoryFile.create();
                try (OutputStream out = Files.newOutputStream(file)) {
                    library.transferTo(out);
                }
                link(file);
                return null;
            } catch (IOException | UnsatisfiedLinkError e) {
                problems.add("memory (" + e + ")");
            }
        }
        return "the native library cannot be unpacked and loaded in " + String.join(", ", problems)
                + "; point -Djava.io.tmpdir at a writable folder that allows execution";
    }

    /** A cached connection would keep the jar open after its class loader is gone. */
    private static InputStream open(URL source) throws IOException {
        URLConnection connection = source.openConnection();
        connection.setUseCaches(false);
        return connection.getInputStream();
    }

    private static boolean usesMusl() {
        try {
            return Files.readString(Path.of("/proc/self/maps"), StandardCharsets.ISO_8859_1)
                    .contains("/ld-musl-");
        } catch (IOException e) {
            return false;
        }
    }

    private static void unpackAndLink(InputStream library, Path parent) throws IOException {
        try (PrivateFolder folder = PrivateFolder.createIn(parent)) {
            Path file = folder.resolve(FILE_NAME);
            // A channel would first load dozens of classes, while the driver's start waits.
            try (OutputStream out = new FileOutputStream(file.toFile())) {
                byte[] buffer = new byte[COPY_BUFFER_BYTES];
                for (int count = library.read(buffer); count >= 0; count = library.read(buffer)) {
                    out.write(buffer, 0, count);
                }
            }
            link(file);
        }
    }

    @SuppressWarnings("restricted")
    private static void link(Path library) {
        System.load(library.toAbsolutePath().toString());
    }

    /** Where to unpack, best first. Any of them may be missing, full, read-only or mounted noexec. */
    private static List<String> parents() {
        List<String> parents = new ArrayList<>();
        for (String parent : new String[] {
            System.getProperty("java.io.tmpdir"),
            System.getenv("XDG_RUNTIME_DIR"),
            System.getProperty("user.home"),
            "/var/tmp",
            "/dev/shm"
        }) {
            if (parent != null && !parent.isEmpty()) {
                parents.add(parent);
            }
        }
        return parents;
    }

    private static String platform() {
        String os = System.getProperty("os.name", "").toLowerCase(Locale.ROOT);
        String arch = System.getProperty("os.arch", "");
        String family = os.startsWith("windows") ? "windows" : os.startsWith("mac") ? "macos" : os;
        return String.join("-", family, arch.equals("amd64") ? "x86_64" : arch);
    }
}
