package dev.updraft.jvm;

import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import uk.ac.manchester.tornado.api.KernelContext;

/**
 * The instance fields of a class, through which its objects are searched for arrays and copied. Enums, the API's own
 * objects and the JDK's, apart from its lists, have none here.
 */
final class Shape {
    private static final Shape OPAQUE = new Shape(List.of());

    private static final ClassValue<Shape> OF_USER_CLASSES = new ClassValue<>() {
        @Override
        protected Shape computeValue(Class<?> type) {
            boolean api = type.getPackageName().equals(KernelContext.class.getPackageName());
            return api || Enum.class.isAssignableFrom(type) || Thread.class.isAssignableFrom(type)
                    ? OPAQUE
                    : read(type);
        }
    };

    /** A value attached to a class of the JDK would keep this library's loader alive. */
    private static final Map<Class<?>, Shape> OF_JDK_CLASSES = new ConcurrentHashMap<>();

    final List<Member> slots;
    final List<Member> references;

    private Shape(List<Member> slots) {
        this.slots = slots;
        references = slots.stream()
                .filter(slot -> !slot.field.getType().isPrimitive())
                .toList();
    }

    static Shape of(Class<?> type) {
        if (!ClassFiles.isJdk(type)) {
            return OF_USER_CLASSES.get(type);
        }
        boolean transparent = type == ArrayList.class
                || type == Optional.class
                || (List.class.isAssignableFrom(type) && isNestedInListFactory(type));
        return transparent ? OF_JDK_CLASSES.computeIfAbsent(type, Shape::read) : OPAQUE;
    }

    private static boolean isNestedInListFactory(Class<?> type) {
        return type.getNestHost() == Arrays.class
                || type.getNestHost() == List.of().getClass().getNestHost();
    }

    private static Shape read(Class<?> type) {
        List<Member> slots = new ArrayList<>();
        for (Class<?> owner = type; owner != null; owner = owner.getSuperclass()) {
            Field[] fields = owner.getDeclaredFields();
            for (Field field : fields) {
                if (!Modifier.isStatic(field.getModifiers())) {
                    if (ClassFiles.isJdk(owner) && !ClassFiles.isJdk(type)) {
                        return OPAQUE; // It extends a class such as HashMap or ClassLoader, which a copy would break.
                    }
                    slots.add(Member.of(field));
                }
            }
        }
        return new Shape(slots);
    }
}
