package uk.ac.manchester.tornado.api.runtime;

import dev.updraft.devices.Machine;
import java.io.IOException;
import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Properties;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.TornadoRuntime;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;

/** The way to the runtime and its settings, which are system properties. */
public class TornadoRuntimeProvider {
    /** Creates an instance, which has no state. */
    public TornadoRuntimeProvider() {}

    /** Returns the runtime. */
    public static TornadoRuntime getTornadoRuntime() {
        return Machine.get();
    }

    /** Tells whether {@code -Dtornado.profiler} is set. */
    public static boolean isProfilerEnabled() {
        return Machine.get().isProfilerEnabled();
    }

    /** Returns false: Updraft does not measure power. */
    public static boolean isPowerMonitoringEnabled() {
        return Machine.get().isPowerMonitoringEnabled();
    }

    /** Sets a system property. It reaches the graphs and plans that are built afterwards. */
    public static void setProperty(String key, String value) {
        System.setProperty(key, value);
    }

    /** Returns a system property, or {@code fallback} if it is not set. */
    public static String getProperty(String key, String fallback) {
        return System.getProperty(key, fallback);
    }

    /** Returns a system property, or null if it is not set. */
    public static @Nullable String getProperty(String key) {
        return System.getProperty(key);
    }

    /** Sets system properties from a UTF-8 properties file. Those that are already set stay as they are. */
    public static void loadSettings(String file) {
        Properties settings = new Properties();
        try (Reader reader = Files.newBufferedReader(Path.of(file))) {
            settings.load(reader);
        } catch (IOException e) {
            throw new TornadoRuntimeException(new IOException("Cannot read the settings in " + file + ": " + e, e));
        }
        settings.forEach(System.getProperties()::putIfAbsent);
    }
}
