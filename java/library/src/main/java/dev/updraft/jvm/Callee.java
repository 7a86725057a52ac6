package dev.updraft.jvm;

import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;
import org.objectweb.asm.tree.MethodInsnNode;
import uk.ac.manchester.tornado.api.annotations.Reduce;

/**
 * A method as a call names it.
 *
 * @param owner the class that the call names
 * @param name the method's name
 * @param descriptor the method's descriptor
 * @param virtual whether the receiver's class takes part in choosing the method
 */
record Callee(Class<?> owner, String name, String descriptor, boolean virtual) {
    /** Returns what an instruction in {@code caller} calls, or null if its class cannot be loaded. */
    static @Nullable Callee of(MethodInsnNode call, Class<?> caller) {
        Class<?> owner = ClassFiles.load(call.owner, caller);
        boolean virtual = call.getOpcode() == Opcodes.INVOKEVIRTUAL || call.getOpcode() == Opcodes.INVOKEINTERFACE;
        return owner == null ? null : new Callee(owner, call.name, call.desc, virtual);
    }

    /** Returns the code that the named class has for this call, which a subclass may override. */
    @Nullable
    Code declared() {
        return ClassFiles.find(owner, name, descriptor);
    }

    /** Tells whether this is a method of an interface that a lambda implements. */
    boolean isAbstract() {
        return owner.isInterface()
                && Arrays.stream(owner.getMethods())
                        .anyMatch(
                                method -> method.getName().equals(name) && Modifier.isAbstract(method.getModifiers()));
    }

    /** Returns the code that runs, given the receiver's class if it is known, or null if that cannot be told. */
    @Nullable
    Code resolve(@Nullable Class<?> receiver) {
        Code declared = declared();
        boolean fixed = !virtual
                || Modifier.isFinal(owner.getModifiers())
                || (declared != null && declared.is(Opcodes.ACC_PRIVATE | Opcodes.ACC_FINAL));
        if (fixed) {
            return declared;
        }
        return receiver == null ? null : ClassFiles.find(receiver, name, descriptor);
    }

    /** Returns the positions of the {@code @Reduce} parameters, counting any receiver. This needs no class file. */
    List<Integer> reducedParameters() {
        for (Method method : ClassFiles.isJdk(owner) ? new Method[0] : owner.getDeclaredMethods()) {
            if (method.getName().equals(name)
                    && Type.getMethodDescriptor(method).equals(descriptor)) {
                int receiver = Modifier.isStatic(method.getModifiers()) ? 0 : 1;
                return IntStream.range(0, method.getParameterCount())
                        .filter(k -> method.getParameters()[k].isAnnotationPresent(Reduce.class))
                        .mapToObj(k -> receiver + k)
                        .toList();
            }
        }
        return List.of();
    }
}
