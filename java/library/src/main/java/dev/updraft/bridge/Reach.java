package dev.updraft.bridge;

import dev.updraft.engine.HostArrays;
import dev.updraft.memory.Elements;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;
import uk.ac.manchester.tornado.api.types.arrays.TornadoNativeArray;

/**
 * Finds the objects that a transfer stands for, so that it covers an array that a task is handed directly.
 *
 * <p>An array that a task reaches through the named object needs no search, since the compiler reports the path. So
 * plain reflection will do, which starts far sooner than the JVM device's way into closed classes.
 */
final class Reach {
    /** Beyond this many objects, those that lead nowhere may be listed twice, since hashing them takes too long. */
    static final int MANY = 1024;

    private final Set<Object> seen = HostArrays.identitySet();
    private final Deque<Object> pending = new ArrayDeque<>();
    private final Map<Class<?>, Layout> layouts = new HashMap<>();
    private final List<Object> data = new ArrayList<>();
    private final List<Object> arrays = new ArrayList<>();
    private final List<Object> offHeap = new ArrayList<>();
    private long found;

    /** The reference fields of a class, and whether it has a primitive one that a kernel could write. */
    private record Layout(List<Field> references, boolean isMutable) {}

    private Reach(@Nullable Object root) {
        add(root);
        while (!pending.isEmpty()) {
            search(pending.remove());
        }
    }

    /**
     * Returns the object, an array of all that it leads to that a device could hold, and an array of the plain arrays
     * among those. The last has only the off-heap ones if it would be longer than {@code mostArrays}.
     */
    static Object[] of(Object object, int mostArrays) {
        if (object instanceof TornadoNativeArray array) {
            Object[] elements = {array.elements()};
            return new Object[] {object, elements, elements};
        }
        Reach reach = new Reach(object);
        List<Object> arrays = reach.arrays.size() <= mostArrays ? reach.arrays : reach.offHeap;
        return new Object[] {object, reach.data.toArray(), arrays.toArray()};
    }

    /** Returns all that an object leads to that a device could hold. */
    static Object[] members(@Nullable Object object) {
        return new Reach(object).data.toArray();
    }

    /** Returns the one plain array that an object is or holds. */
    static Object array(Object object) {
        Object[] arrays = (Object[]) of(object, Integer.MAX_VALUE)[2];
        if (arrays.length != 1) {
            throw new TornadoRuntimeException("Expected one array, but a "
                    + object.getClass().getTypeName() + " holds " + arrays.length + ". Name the array itself.");
        }
        return arrays[0];
    }

    private void add(@Nullable Object object) {
        if (object instanceof TornadoNativeArray array) {
            add(array.elements());
        } else if (object != null && found++ > MANY && isLeaf(object.getClass())) {
            search(object);
        } else if (object != null && seen.add(object)) {
            pending.add(object);
        }
    }

    private boolean isLeaf(Class<?> type) {
        return type.isArray()
                ? type.componentType().isPrimitive()
                : !List.class.isAssignableFrom(type)
                        && layoutOf(type).references().isEmpty();
    }

    private void search(Object object) {
        Class<?> type = object.getClass();
        if (object instanceof Object[] elements) {
            data.add(object);
            addAll(elements);
        } else if (object instanceof Elements || type.isArray()) {
            data.add(object);
            arrays.add(object);
            if (object instanceof Elements) {
                offHeap.add(object);
            }
        } else if (object instanceof List<?> list && type.getClassLoader() == null) {
            addAll(list.toArray());
        } else {
            Layout layout = layoutOf(type);
            if (layout.isMutable() || object instanceof AtomicInteger || object instanceof AtomicLong) {
                data.add(object);
            }
            for (Field field : layout.references()) {
                add(read(field, object));
            }
        }
    }

    private void addAll(Object[] objects) {
        for (Object object : objects) {
            add(object);
        }
    }

    private Layout layoutOf(Class<?> type) {
        Layout layout = layouts.get(type);
        if (layout == null) {
            List<Field> references = new ArrayList<>();
            boolean isMutable = false;
            for (Class<?> owner = type; owner != null && holdsData(owner); owner = owner.getSuperclass()) {
                for (Field field : owner.getDeclaredFields()) {
                    if (Modifier.isStatic(field.getModifiers())) {
                        continue;
                    }
                    if (field.getType().isPrimitive()) {
                        isMutable |= !Modifier.isFinal(field.getModifiers());
                    } else if (field.getType() != String.class && field.trySetAccessible()) {
                        references.add(field);
                    }
                }
            }
            layout = new Layout(references, isMutable);
            layouts.put(type, layout);
        }
        return layout;
    }

    /** The JDK's classes are closed to reflection, and a plan or graph does not stand for its arrays. */
    private static boolean holdsData(Class<?> type) {
        return type.getClassLoader() != null && !type.getPackageName().equals(TaskGraph.class.getPackageName());
    }

    private static @Nullable Object read(Field field, Object owner) {
        try {
            return field.get(owner);
        } catch (IllegalAccessException e) {
            throw new LinkageError("An accessible field cannot be read: " + field, e);
        }
    }
}
