package dev.updraft.jvm;

import dev.updraft.engine.HostArrays;
import dev.updraft.jvm.Effects.Access;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import uk.ac.manchester.tornado.api.types.arrays.TornadoNativeArray;
import uk.ac.manchester.tornado.api.types.common.PrimitiveStorage;

/** The arrays that the tasks of a graph may use in its next execution. Those in static fields are left out. */
final class Uses {
    final Set<Object> used = HostArrays.identitySet();
    final Set<Object> written = HostArrays.identitySet();
    final Set<Object> reduced = HostArrays.identitySet();

    /** Whether a task may also read and write any other array that it can reach. */
    boolean isIncomplete;

    /**
     * Where one task finds its arrays.
     *
     * @param used for each place, whether its array is written
     * @param isIncomplete whether it may use others
     */
    record Places(Map<Place, Boolean> used, List<Place> reduced, boolean isIncomplete) {
        static Places of(Effects effects) {
            Map<Place, Boolean> used = new HashMap<>();
            boolean isIncomplete = effects.has(Effects.Trait.UNKNOWN_CODE);
            for (Access access : effects.accesses()) {
                Place place = access.place();
                if (access.kind() instanceof Effects.Element kind && kind != Effects.Element.REFERENCE) {
                    isIncomplete |= place == null;
                    if (place != null && !place.isStatic()) {
                        used.merge(place, access.write(), Boolean::logicalOr);
                    }
                } else if (access.write()) {
                    // The next task's places would lead elsewhere by the time that it runs.
                    isIncomplete |= !(access.kind() instanceof Member member
                            && member.field.getType().isPrimitive());
                }
            }
            List<Place> reduced = effects.reduced.stream()
                    .map(Fact::place)
                    .filter(place -> place != null && !place.isStatic())
                    .toList();
            return new Places(used, reduced, isIncomplete);
        }
    }

    void add(Places places, Object[] operands) {
        places.used()
                .forEach((place, writes) -> place.forEach(operands, Place.Indices.ANY, array -> add(array, writes)));
        for (Place place : places.reduced()) {
            place.forEach(operands, Place.Indices.ANY, holder -> reduced.addAll(ObjectGraph.arraysIn(holder)));
        }
        if (places.isIncomplete()) {
            addUnknown(operands);
        }
    }

    /** Adds a task that may do anything. Objects may lead to a whole heap, so only arrays and their wrappers count. */
    void addUnknown(Object[] operands) {
        isIncomplete = true;
        for (Object operand : operands) {
            if (operand != null
                    && (operand.getClass().isArray()
                            || operand instanceof TornadoNativeArray
                            || operand instanceof PrimitiveStorage)) {
                ObjectGraph.arraysIn(operand).forEach(array -> add(array, true));
            }
        }
    }

    /** No one can change read-only memory, so it needs no copy. */
    void add(Object array, boolean writes) {
        if (HostArrays.isWritable(array)) {
            used.add(array);
            if (writes) {
                written.add(array);
            }
        }
    }
}
