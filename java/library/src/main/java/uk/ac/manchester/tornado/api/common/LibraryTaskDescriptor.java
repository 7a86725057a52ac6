package uk.ac.manchester.tornado.api.common;

import org.jspecify.annotations.Nullable;

/** A call into a vendor's library, such as cuBLAS. A plan runs those that {@code CuBlas} and its siblings make. */
public class LibraryTaskDescriptor {
    private @Nullable String library;
    private @Nullable String function;
    private Object @Nullable [] parameters;
    private Access @Nullable [] access;
    private @Nullable Object tuning;

    /** Creates a descriptor with nothing set. */
    public LibraryTaskDescriptor() {}

    /** Sets the library's name, and returns this descriptor. */
    public LibraryTaskDescriptor withLibrary(String library) {
        this.library = library;
        return this;
    }

    /** Returns the library's name, or null if unset. */
    public @Nullable String getLibraryName() {
        return library;
    }

    /** Sets the function's name, and returns this descriptor. */
    public LibraryTaskDescriptor withFunction(String function) {
        this.function = function;
        return this;
    }

    /** Returns the function's name, or null if unset. */
    public @Nullable String getFunctionName() {
        return function;
    }

    /** Sets the arguments, and returns this descriptor. */
    public LibraryTaskDescriptor withParameters(Object[] parameters) {
        this.parameters = parameters;
        return this;
    }

    /** Returns the arguments, or null if unset. */
    public Object @Nullable [] getParameters() {
        return parameters;
    }

    /** Sets how the function uses each argument, and returns this descriptor. */
    public LibraryTaskDescriptor withAccess(Access[] access) {
        this.access = access;
        return this;
    }

    /** Returns how the function uses each argument, or null if unset. */
    public Access @Nullable [] getAccess() {
        return access;
    }

    /** Sets the library's own options, and returns this descriptor. */
    public LibraryTaskDescriptor withTuning(Object tuning) {
        this.tuning = tuning;
        return this;
    }

    /** Returns the library's own options, or null if unset. */
    public @Nullable Object getTuning() {
        return tuning;
    }
}
