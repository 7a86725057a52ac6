package dev.updraft.plan;

import uk.ac.manchester.tornado.api.common.LibraryTaskDescriptor;
import uk.ac.manchester.tornado.api.common.TornadoFunctions;

/** A call into a vendor's library, with the Java task that has the same meaning and runs in its place. */
public final class LibraryCall extends LibraryTaskDescriptor {
    final TornadoFunctions.Task code;

    private LibraryCall(TornadoFunctions.Task code) {
        this.code = code;
    }

    /** Describes a call of {@code function} in {@code library}. */
    public static LibraryTaskDescriptor of(String library, String function, TornadoFunctions.Task code) {
        return new LibraryCall(code).withLibrary(library).withFunction(function);
    }
}
