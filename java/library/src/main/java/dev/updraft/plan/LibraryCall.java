package dev.updraft.plan;

import dev.updraft.engine.Routine;
import dev.updraft.engine.Task;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.common.LibraryTaskDescriptor;
import uk.ac.manchester.tornado.api.common.TornadoFunctions;

/** A call into a vendor's library, with the Java task that has the same meaning and runs where the library cannot. */
public final class LibraryCall extends LibraryTaskDescriptor {
    private final TornadoFunctions.Task code;
    private final Function<@Nullable Object, @Nullable Routine> routineForTuning;

    /** The routine may depend on what is later passed to {@link #withTuning}, and is null if no library has one. */
    public LibraryCall(TornadoFunctions.Task code, Function<@Nullable Object, @Nullable Routine> routineForTuning) {
        this.code = code;
        this.routineForTuning = routineForTuning;
    }

    /** Describes a call of {@code function} in {@code library} that has no tuning. */
    public static LibraryTaskDescriptor of(
            String library, String function, @Nullable Routine routine, TornadoFunctions.Task code) {
        return new LibraryCall(code, _ -> routine).withLibrary(library).withFunction(function);
    }

    Task toTask(String id) {
        return new Task(id, code, new Object[0], routineForTuning.apply(getTuning()));
    }
}
