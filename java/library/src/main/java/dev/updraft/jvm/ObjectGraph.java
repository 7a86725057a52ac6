package dev.updraft.jvm;

import dev.updraft.engine.HostArrays;
import java.lang.reflect.Array;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Deque;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Finds the arrays inside objects, and makes the copies of objects that {@code Bindings} need. Only what leads to a
 * replaced object is copied; sharing and cycles are preserved.
 */
@SuppressWarnings("ReferenceEquality") // Identity is the subject here.
public final class ObjectGraph {
    private final Function<Object, @Nullable Object> replacement;
    private final IdentityHashMap<Object, Object> images = new IdentityHashMap<>();
    private final List<Copy> copies = new ArrayList<>();

    /** A copy, with the values that it was given, so that later changes to it can be told from the host's. */
    private record Copy(Object original, Object copy, List<@Nullable Object> values) {}

    private ObjectGraph(Function<Object, @Nullable Object> replacement) {
        this.replacement = replacement;
    }

    /** Returns a copier that puts each value of an identity map in the place of its key. */
    public static ObjectGraph replacing(IdentityHashMap<Object, Object> replacements) {
        return new ObjectGraph(replacements::get);
    }

    /** Returns the primitive and off-heap arrays that are reachable from the roots, once each. */
    public static List<Object> arraysIn(@Nullable Object... roots) {
        if (roots.length == 1 && roots[0] != null && HostArrays.isArray(roots[0])) {
            return List.of(roots[0]);
        }
        return find(HostArrays::isArray, roots);
    }

    /** Returns at most {@code most} of those arrays, the nearest to the roots first. */
    public static List<Object> nearestArraysIn(int most, @Nullable Object[] roots) {
        List<Object> found = find(HostArrays::isArray, most, roots);
        return found.subList(0, Math.min(most, found.size()));
    }

    static List<Object> find(Predicate<Object> wanted, @Nullable Object[] roots) {
        return find(wanted, Integer.MAX_VALUE, roots);
    }

    /** Searches the nearest objects first, and stops once it has found {@code enough}. */
    static List<Object> find(Predicate<Object> wanted, int enough, @Nullable Object[] roots) {
        List<Object> found = new ArrayList<>();
        Set<Object> seen = HostArrays.identitySet();
        Deque<Object> work = new ArrayDeque<>(List.of((Object) roots));
        while (!work.isEmpty() && found.size() < enough) {
            forEachChild(work.poll(), child -> {
                if (wanted.test(child)) {
                    if (seen.add(child)) {
                        found.add(child);
                    }
                } else if (hasChildren(child) && seen.add(child)) {
                    work.add(child);
                }
            });
        }
        return found;
    }

    private static boolean hasChildren(Object object) {
        return object instanceof Object[]
                || (!HostArrays.isArray(object)
                        && !Shape.of(object.getClass()).references.isEmpty());
    }

    private static void forEachChild(Object object, Consumer<Object> action) {
        if (object instanceof Object[] elements) {
            for (Object element : elements) {
                if (element != null) {
                    action.accept(element);
                }
            }
        } else if (!HostArrays.isArray(object)) {
            for (Member slot : Shape.of(object.getClass()).references) {
                Object child = slot.get(object);
                if (child != null) {
                    action.accept(child);
                }
            }
        }
    }

    /** Tells whether an object that has a replacement has been come across. */
    public boolean met(Object original) {
        return images.containsKey(original);
    }

    /** Returns what stands for an object: its replacement, a copy that holds replacements, or the object itself. */
    public Object substitute(Object root) {
        if (!hasChildren(root)) {
            Object image = images.computeIfAbsent(root, replacement);
            return image == null ? root : image;
        }
        IdentityHashMap<Object, List<Object>> holders = new IdentityHashMap<>();
        Deque<Object> changed = new ArrayDeque<>();
        Deque<Object> work = new ArrayDeque<>();
        visit(root, holders, changed, work);
        while (!work.isEmpty()) {
            Object holder = work.poll();
            forEachChild(holder, child -> visit(child, holders, changed, work).add(holder));
        }
        List<Object> blank = new ArrayList<>();
        while (!changed.isEmpty()) {
            Object object = changed.poll();
            List<Object> affected = holders.remove(object);
            if (affected != null) {
                changed.addAll(affected);
                if (!images.containsKey(object)) {
                    images.put(
                            object,
                            object instanceof Object[] array ? array.clone() : Internals.allocate(object.getClass()));
                    blank.add(object);
                }
            }
        }
        blank.forEach(this::fill);
        return images.getOrDefault(root, root);
    }

    /** Notes an object the first time that it is seen, and returns the list of the objects that hold it. */
    private List<Object> visit(
            Object object, IdentityHashMap<Object, List<Object>> holders, Deque<Object> changed, Deque<Object> work) {
        List<Object> known = holders.get(object);
        if (known != null) {
            return known;
        }
        List<Object> fresh = new ArrayList<>(1);
        Object image = images.containsKey(object) ? images.get(object) : replacement.apply(object);
        if (image != null) {
            images.put(object, image);
            changed.add(object);
        } else if (!hasChildren(object)) {
            return fresh;
        } else {
            work.add(object);
        }
        holders.put(object, fresh);
        return fresh;
    }

    private void fill(Object original) {
        Object copy = Objects.requireNonNull(images.get(original));
        List<@Nullable Object> values = valuesOf(original);
        for (int i = 0; i < values.size(); i++) {
            Object value = values.get(i);
            values.set(i, value == null ? null : images.getOrDefault(value, value));
            store(copy, i, values.get(i));
        }
        copies.add(new Copy(original, copy, values));
    }

    /** Repeats on the originals the stores that have been made into the copies. */
    public void writeBack() {
        if (copies.isEmpty()) {
            return;
        }
        IdentityHashMap<Object, Object> originals = new IdentityHashMap<>();
        images.forEach((original, image) -> originals.put(image, original));
        for (Copy copy : copies) {
            List<@Nullable Object> now = valuesOf(copy.copy());
            for (int i = 0; i < now.size(); i++) {
                Object value = now.get(i);
                Object given = copy.values().get(i);
                boolean primitive = !(copy.copy() instanceof Object[])
                        && Shape.of(copy.copy().getClass())
                                .slots
                                .get(i)
                                .field
                                .getType()
                                .isPrimitive();
                if (primitive ? !Objects.equals(value, given) : value != given) {
                    store(copy.original(), i, value == null ? null : originals.getOrDefault(value, value));
                }
            }
        }
    }

    private static List<@Nullable Object> valuesOf(Object object) {
        List<@Nullable Object> values = new ArrayList<>();
        if (object instanceof Object[] elements) {
            Collections.addAll(values, elements);
        } else {
            Shape.of(object.getClass()).slots.forEach(slot -> values.add(slot.get(object)));
        }
        return values;
    }

    private static void store(Object object, int position, @Nullable Object value) {
        if (object instanceof Object[]) {
            Array.set(object, position, value);
        } else {
            Shape.of(object.getClass()).slots.get(position).set(object, value);
        }
    }
}
