package uk.ac.manchester.tornado.api;

import dev.updraft.plan.Require;
import uk.ac.manchester.tornado.api.common.Access;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;

/** The arguments of a prebuilt kernel, each with the way in which the kernel uses it. */
public class AccessorParameters {
    private final PairAccessor[] accessors;

    /**
     * One argument.
     *
     * @param object an array or a scalar
     * @param access how the kernel uses it
     */
    public record PairAccessor(Object object, Access access) {}

    /** Creates a list of {@code count} arguments, all of which must then be set. */
    public AccessorParameters(int count) {
        accessors = new PairAccessor[count];
    }

    /** Sets an argument. */
    public void set(int index, Object object, Access access) {
        Require.index(index, accessors.length, "argument");
        accessors[index] = new PairAccessor(Require.given(object, "The argument"), Require.given(access, "The access"));
    }

    /** Returns the number of arguments. */
    public int numAccessors() {
        return accessors.length;
    }

    /** Returns an argument that has been set. */
    public PairAccessor getAccessor(int index) {
        Require.index(index, accessors.length, "argument");
        if (accessors[index] == null) {
            throw new TornadoRuntimeException("Argument " + index + " was never set. Call set() for every argument.");
        }
        return accessors[index];
    }
}
