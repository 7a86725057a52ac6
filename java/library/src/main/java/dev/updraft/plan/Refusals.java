package dev.updraft.plan;

import dev.updraft.config.Flags;
import dev.updraft.engine.Log;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** What one plan does when a device refuses a task: it says why, once for each cause, or else it throws. */
final class Refusals {
    /** A cause may hold a number that differs every time. */
    private static final int MAX_NOTICES = 16;

    /** Throws every refusal, for a caller that deals with them itself. */
    static final Refusals NEVER_ACCEPTED = new Refusals(false);

    private final boolean mayFallBack;
    private final Set<String> causes = ConcurrentHashMap.newKeySet();

    private Refusals(boolean mayFallBack) {
        this.mayFallBack = mayFallBack;
    }

    static Refusals asConfigured() {
        return new Refusals(Flags.isOn("tornado.recover.bailout", true));
    }

    /** Returns only if the task is to run on the JVM, which a prebuilt kernel cannot. */
    void accept(RuntimeException refusal, boolean isPrebuilt) {
        if (!mayFallBack || isPrebuilt) {
            throw refusal;
        }
        if (causes.size() < MAX_NOTICES && causes.add(String.valueOf(refusal.getMessage()))) {
            Log.notice("[Bailout] Running on the JVM instead. " + refusal.getMessage());
        }
    }
}
