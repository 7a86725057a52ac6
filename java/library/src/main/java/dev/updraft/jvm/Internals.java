package dev.updraft.jvm;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodHandles.Lookup;
import java.lang.invoke.MethodType;
import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.stream.Stream;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;

/**
 * The access that native code has through JNI, for a device that has no native code: to lambdas' constant pools, to
 * private fields and to continuations. It needs no flag, only the module {@code jdk.unsupported}. Nothing outside this
 * package may be handed a lookup or a handle from here.
 */
final class Internals {
    /** A lookup that no access check applies to. */
    static final Lookup LOOKUP = trustedLookup();

    /** Whether a debugger or JaCoCo is loaded, so that tasks must run as the user's own methods, on one thread. */
    static final boolean WATCHED = Stream.ofNullable(
                    (String[]) call(method("jdk.internal.misc.VM", "getRuntimeArguments")))
            .flatMap(Arrays::stream)
            .anyMatch(argument -> argument.matches("-(agentlib:|Xrun|agentpath:.*)jdwp.*|-javaagent:.*jacoco.*"));

    private static final String UNSAFE_CLASS = "jdk.internal.misc.Unsafe";
    private static final Object UNSAFE = call(method(UNSAFE_CLASS, "getUnsafe"));
    private static final MethodHandle ALLOCATE =
            method(UNSAFE_CLASS, "allocateInstance", Class.class).bindTo(UNSAFE);
    private static final MethodHandle NEEDS_INITIALISING =
            method(UNSAFE_CLASS, "shouldBeInitialized", Class.class).bindTo(UNSAFE);
    private static final MethodHandle REDEFINITIONS = redefinitions();

    private Internals() {}

    private static Lookup trustedLookup() {
        try {
            // Named by text because javac's warning about this package cannot be suppressed.
            Class<?> factory = Class.forName("sun.reflect.ReflectionFactory");
            Constructor<?> hidden = Lookup.class.getDeclaredConstructor(Class.class, Class.class, int.class);
            Object usable = factory.getMethod("newConstructorForSerialization", Class.class, Constructor.class)
                    .invoke(factory.getMethod("getReflectionFactory").invoke(null), Lookup.class, hidden);
            int trusted = -1;
            return (Lookup) ((Constructor<?>) usable).newInstance(Object.class, null, trusted);
        } catch (ReflectiveOperationException e) {
            throw unsupported(e);
        }
    }

    /** Returns a class of the JDK. */
    static Class<?> type(String name) {
        try {
            return Class.forName(name);
        } catch (ClassNotFoundException e) {
            throw unsupported(e);
        }
    }

    /** Returns a method of the JDK, static or not. */
    static MethodHandle method(String owner, String name, Class<?>... parameters) {
        try {
            return LOOKUP.unreflect(type(owner).getDeclaredMethod(name, parameters));
        } catch (ReflectiveOperationException e) {
            throw unsupported(e);
        }
    }

    /** Returns a handle for any method. */
    static MethodHandle handle(Method method) {
        try {
            return LOOKUP.unreflect(method).asFixedArity();
        } catch (IllegalAccessException e) {
            throw unsupported(e);
        }
    }

    /** Returns a constructor of the JDK. */
    static MethodHandle constructor(String owner, Class<?>... parameters) {
        try {
            return LOOKUP.findConstructor(type(owner), MethodType.methodType(void.class, parameters));
        } catch (ReflectiveOperationException e) {
            throw unsupported(e);
        }
    }

    /** Returns {@code (Object, Object) -> void}, which sets an instance field even if it is final. */
    static MethodHandle setter(Class<?> owner, String name, Class<?> type) {
        try {
            return LOOKUP.findSetter(owner, name, type)
                    .asType(MethodType.methodType(void.class, Object.class, Object.class));
        } catch (ReflectiveOperationException e) {
            throw unsupported(e);
        }
    }

    /** Returns {@code Object -> Object}, which reads a field. A static one ignores the argument. */
    static MethodHandle getter(Field field) {
        try {
            MethodHandle getter = LOOKUP.unreflectGetter(field);
            boolean isStatic = Modifier.isStatic(field.getModifiers());
            return (isStatic ? MethodHandles.dropArguments(getter, 0, Object.class) : getter)
                    .asType(MethodType.genericMethodType(1));
        } catch (ReflectiveOperationException e) {
            throw unsupported(e);
        }
    }

    static boolean isInitialised(Class<?> type) {
        return !(Boolean) call(NEEDS_INITIALISING, type);
    }

    /** Tells whether an agent or a debugger has replaced a class's code since it was loaded. */
    static boolean isRedefined(Class<?> type) {
        try {
            return (int) REDEFINITIONS.invokeExact(type) > 0;
        } catch (Throwable thrown) {
            throw rethrow(thrown);
        }
    }

    private static MethodHandle redefinitions() {
        try {
            return LOOKUP.findGetter(Class.class, "classRedefinedCount", int.class);
        } catch (ReflectiveOperationException e) {
            throw unsupported(e);
        }
    }

    /** Returns a lookup with all the rights of code inside a class. */
    static Lookup inside(Class<?> owner) throws IllegalAccessException {
        return MethodHandles.privateLookupIn(owner, LOOKUP);
    }

    /** Allocates an object and runs no constructor. */
    static Object allocate(Class<?> type) {
        return call(ALLOCATE, type);
    }

    /** Invokes a handle, and lets whatever it throws pass. */
    static Object call(MethodHandle handle, Object... arguments) {
        try {
            return handle.invokeWithArguments(arguments);
        } catch (Throwable thrown) {
            throw rethrow(thrown);
        }
    }

    /** Throws anything as it is, since Kotlin and Scala kernels may throw checked exceptions undeclared. */
    @SuppressWarnings("unchecked") // T is erased, which is the point.
    static <T extends Throwable> RuntimeException rethrow(Throwable thrown) throws T {
        throw (T) thrown;
    }

    private static TornadoRuntimeException unsupported(ReflectiveOperationException cause) {
        return new TornadoRuntimeException(new UnsupportedOperationException(
                "The JVM device needs an OpenJDK runtime that includes the module jdk.unsupported: " + cause, cause));
    }
}
