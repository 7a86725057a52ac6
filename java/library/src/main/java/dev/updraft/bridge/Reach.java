package dev.updraft.bridge;

import dev.updraft.memory.Elements;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;
import uk.ac.manchester.tornado.api.types.arrays.TornadoNativeArray;

/**
 * Finds the objects that a transfer stands for, so that it covers an array that a task is handed directly.
 *
 * <p>An array that a task reaches through the named object needs no search, since the compiler reports the path. So
 * the search may skip what reflection cannot open, and stop early in a large structure.
 */
final class Reach {
    private static final int MAX_OBJECTS = 1024;

    private final Set<Object> seen = Collections.newSetFromMap(new IdentityHashMap<>());
    private final List<Object> objects = new ArrayList<>();
    private final List<Object> arrays = new ArrayList<>();

    private Reach() {}

    /** Returns the object, an array of those that it leads to, and an array of the plain arrays among all these. */
    static Object[] of(Object object) {
        if (object instanceof TornadoNativeArray array) {
            Object[] elements = {array.elements()};
            return new Object[] {object, elements, elements};
        }
        Reach reach = new Reach();
        reach.add(object);
        for (int next = 0; next < reach.objects.size(); next++) {
            reach.search(reach.objects.get(next));
        }
        return new Object[] {
            object, reach.objects.subList(1, reach.objects.size()).toArray(), reach.arrays.toArray()
        };
    }

    /** Returns the one plain array that an object is or holds. */
    static Object array(Object object) {
        Object[] arrays = (Object[]) of(object)[2];
        if (arrays.length != 1) {
            throw new TornadoRuntimeException("Expected one array, but a "
                    + object.getClass().getTypeName() + " holds " + arrays.length + ". Name the array itself.");
        }
        return arrays[0];
    }

    private void add(@Nullable Object object) {
        if (object != null && objects.size() < MAX_OBJECTS && seen.add(object)) {
            objects.add(object);
        }
    }

    private void search(Object object) {
        Class<?> type = object.getClass();
        if (object instanceof Object[] elements) {
            for (int index = 0; index < elements.length && objects.size() < MAX_OBJECTS; index++) {
                add(elements[index]);
            }
        } else if (object instanceof Elements || type.isArray()) {
            arrays.add(object);
        } else if (object instanceof TornadoNativeArray array) {
            add(array.elements());
        } else {
            // The JDK's own classes have no loader, and are closed to reflection.
            for (; type != null && type.getClassLoader() != null; type = type.getSuperclass()) {
                searchFields(object, type);
            }
        }
    }

    private void searchFields(Object object, Class<?> type) {
        for (Field field : type.getDeclaredFields()) {
            if (!field.getType().isPrimitive()
                    && !Modifier.isStatic(field.getModifiers())
                    && field.trySetAccessible()) {
                try {
                    add(field.get(object));
                } catch (IllegalAccessException e) {
                    throw new LinkageError("An accessible field cannot be read: " + field, e);
                }
            }
        }
    }
}
