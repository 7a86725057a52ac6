package dev.updraft.plan;

import static dev.updraft.engine.HostArrays.length;

import dev.updraft.engine.Session;
import dev.updraft.jvm.ObjectGraph;
import java.util.List;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;

/** An array of one graph that shows an array of another, from element {@code offset} on. */
record Mapping(int sourceGraph, Object source, long offset, int targetGraph, Object target) {
    /** Takes two arrays, or objects that hold one each, and checks that the target fits. */
    static Mapping of(int sourceGraph, Object source, long offset, int targetGraph, Object target) {
        Object whole = onlyArrayIn(Require.given(source, "The source"));
        Object view = onlyArrayIn(Require.given(target, "The target"));
        if (whole.getClass() != view.getClass() || offset < 0 || offset > length(whole) - length(view)) {
            throw new TornadoRuntimeException("A " + describe(view) + " cannot be mapped at element " + offset
                    + " of a " + describe(whole) + ". It must have the same type, and fit.");
        }
        return new Mapping(sourceGraph, whole, offset, targetGraph, view);
    }

    private static Object onlyArrayIn(Object object) {
        List<Object> arrays = ObjectGraph.arraysIn(object);
        if (arrays.size() != 1) {
            throw new TornadoRuntimeException(
                    "A " + object.getClass().getTypeName() + " is not one array, so it cannot be mapped");
        }
        return arrays.getFirst();
    }

    private static String describe(Object array) {
        return array.getClass().getSimpleName() + " of " + length(array) + " elements";
    }

    @SuppressWarnings("ReferenceEquality") // Arrays are known by identity.
    boolean hasTargetOf(Mapping other) {
        return targetGraph == other.targetGraph && target == other.target;
    }

    void applyTo(Session session) {
        session.mapRegion(sourceGraph, source, offset, targetGraph, target);
    }
}
