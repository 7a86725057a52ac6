package dev.updraft.launcher;

import java.io.IOException;
import java.io.InputStream;
import java.util.Objects;
import java.util.Properties;

/** What {@code --version} prints, in the form that scripts for TornadoVM parse. */
final class Version {
    private Version() {}

    static String text() throws IOException {
        var build = new Properties();
        try (InputStream file = Objects.requireNonNull(Version.class.getResourceAsStream("build.properties"))) {
            build.load(file);
        }
        return """
                version=%s
                branch=%s
                commit=%s

                Backends installed:
                \t - cuda
                \t - opencl
                \t - spirv
                """.formatted(build.get("version"), build.get("branch"), build.get("commit"));
    }
}
