package dev.updraft.jvm;

import java.lang.invoke.CallSite;
import java.lang.invoke.LambdaConversionException;
import java.lang.invoke.LambdaMetafactory;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles.Lookup;
import java.lang.invoke.MethodType;
import java.lang.reflect.Method;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;

/** Makes the method reference that a compiler would for a method, so that both engines treat it as any other task. */
public final class MethodTasks {
    private static final int MAX_PARAMETERS = 20;

    private static final ClassValue<Map<Method, Object>> KNOWN = new ClassValue<>() {
        @Override
        protected Map<Method, Object> computeValue(Class<?> owner) {
            return new ConcurrentHashMap<>();
        }
    };

    private MethodTasks() {}

    /** Returns the code of a task that calls a method with so many arguments, of which the first is any receiver. */
    public static Object codeOf(Method method, int arguments) {
        MethodHandle target = Internals.handle(method);
        int parameters = target.type().parameterCount();
        if (parameters != arguments || parameters > MAX_PARAMETERS) {
            throw new TornadoRuntimeException("The task " + method + " needs " + parameters + " arguments, counting any"
                    + " receiver, and was given " + arguments + ". A task takes at most " + MAX_PARAMETERS + ".");
        }
        return KNOWN.get(method.getDeclaringClass()).computeIfAbsent(method, MethodTasks::link);
    }

    private static Object link(Method method) {
        try {
            Lookup inside = Internals.inside(method.getDeclaringClass());
            MethodHandle target = inside.unreflect(method);
            int parameters = target.type().parameterCount();
            CallSite site = LambdaMetafactory.metafactory(
                    inside,
                    "apply",
                    MethodType.methodType(Internals.type(Kernel.interfaceFor(parameters))),
                    MethodType.genericMethodType(parameters).changeReturnType(void.class),
                    target,
                    target.type().wrap().changeReturnType(void.class));
            return Internals.call(site.getTarget());
        } catch (IllegalAccessException | LambdaConversionException e) {
            throw new TornadoRuntimeException(
                    new IllegalArgumentException(method + " cannot be a task: " + e.getMessage(), e));
        }
    }
}
