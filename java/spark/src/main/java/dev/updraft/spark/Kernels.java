package dev.updraft.spark;

import java.io.Serializable;
import java.lang.invoke.MethodType;
import java.lang.invoke.SerializedLambda;
import java.lang.reflect.Method;
import java.util.List;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.common.TornadoFunctions;

/** The shapes of task that can be sent to executors: one to five input columns, then the result. */
public final class Kernels {
    private Kernels() {}

    /** A kernel with one input. */
    @FunctionalInterface
    public interface Kernel1<A, R> extends TornadoFunctions.Task2<A, R>, Serializable {}

    /** A kernel with two inputs. */
    @FunctionalInterface
    public interface Kernel2<A, B, R> extends TornadoFunctions.Task3<A, B, R>, Serializable {}

    /** A kernel with three inputs. */
    @FunctionalInterface
    public interface Kernel3<A, B, C, R> extends TornadoFunctions.Task4<A, B, C, R>, Serializable {}

    /** A kernel with four inputs. */
    @FunctionalInterface
    public interface Kernel4<A, B, C, D, R> extends TornadoFunctions.Task5<A, B, C, D, R>, Serializable {}

    /** A kernel with five inputs. */
    @FunctionalInterface
    public interface Kernel5<A, B, C, D, E, R> extends TornadoFunctions.Task6<A, B, C, D, E, R>, Serializable {}

    /** Returns the parameter types that a lambda was written with. Only its serialized form keeps them. */
    static List<Class<?>> parameters(Serializable code) {
        try {
            Method describe = code.getClass().getDeclaredMethod("writeReplace");
            describe.setAccessible(true);
            String descriptor = ((SerializedLambda) describe.invoke(code)).getInstantiatedMethodType();
            return MethodType.fromMethodDescriptorString(
                            descriptor, code.getClass().getClassLoader())
                    .parameterList();
        } catch (ReflectiveOperationException e) {
            throw new IllegalArgumentException("A column kernel must be a lambda or a method reference", e);
        }
    }

    @SuppressWarnings({"unchecked", "rawtypes"}) // The arrays were made from the kernel's own parameter types.
    static TaskGraph addTask(TaskGraph graph, String id, Serializable code, Object[] a) {
        return switch (code) {
            case Kernel1 kernel -> graph.task(id, kernel, a[0], a[1]);
            case Kernel2 kernel -> graph.task(id, kernel, a[0], a[1], a[2]);
            case Kernel3 kernel -> graph.task(id, kernel, a[0], a[1], a[2], a[3]);
            case Kernel4 kernel -> graph.task(id, kernel, a[0], a[1], a[2], a[3], a[4]);
            case Kernel5 kernel -> graph.task(id, kernel, a[0], a[1], a[2], a[3], a[4], a[5]);
            default -> throw new IllegalArgumentException("Not a kernel: " + code);
        };
    }
}
