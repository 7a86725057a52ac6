package dev.updraft.engine;

import java.util.ServiceLoader;

/**
 * Where Updraft's few notices go: to the {@link System.Logger} named {@code dev.updraft} if the application has set up
 * logging, and otherwise to standard error, one line each.
 */
public final class Log {
    private static final boolean APPLICATION_LOGS = System.getProperty("java.util.logging.config.file") != null
            || System.getProperty("java.util.logging.config.class") != null
            || System.getProperty("java.util.logging.manager") != null
            || ServiceLoader.load(System.LoggerFinder.class).iterator().hasNext();

    private Log() {}

    /** Tells the user that something runs other than as asked. The lines of a longer message are joined. */
    public static void notice(String message) {
        StringBuilder line = new StringBuilder();
        for (String part : message.lines().toList()) {
            line.append(line.isEmpty() ? "" : " ").append(part.strip());
        }
        if (APPLICATION_LOGS) {
            System.getLogger("dev.updraft").log(System.Logger.Level.WARNING, line.toString());
        } else {
            System.err.println("[Updraft] " + line);
        }
    }
}
