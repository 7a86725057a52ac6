package dev.updraft;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Predicate;
import java.util.zip.ZipFile;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.Handle;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.FieldInsnNode;
import org.objectweb.asm.tree.InvokeDynamicInsnNode;
import org.objectweb.asm.tree.MethodInsnNode;

/** The jar is compiled for JDK 22 and runs on 21, so it may only use what javac's record of JDK 21 has. */
class OldestJdkTest {
    /** Their methods take any descriptor. */
    private static final Set<String> POLYMORPHIC =
            Set.of("java/lang/invoke/MethodHandle", "java/lang/invoke/VarHandle");

    private static final Map<String, ClassNode> JDK = new HashMap<>();

    private record Reference(String owner, String name, String descriptor) {}

    @BeforeAll
    static void readTheJdk() throws IOException {
        // An entry's first folder lists its releases, as digits in base 36.
        Predicate<String> isOf21 = name -> name.matches("[^/]*L[^/]*/(java\\.|jdk\\.jfr).*\\.sig");
        Path record = Path.of(System.getProperty("java.home"), "lib", "ct.sym");
        classesIn(record, isOf21).forEach(type -> JDK.put(type.name, type));
    }

    @Test
    void aMethodThatCameWithJdk22IsMissed() {
        String result = "Ljava/lang/foreign/MemorySegment;";
        assertTrue(exists(new Reference("java/lang/foreign/Arena", "allocate", "(J)" + result)));
        assertFalse(exists(new Reference("java/lang/foreign/Arena", "allocateFrom", "(Ljava/lang/String;)" + result)));
    }

    @Test
    void theJarLoadsAndLinksOnJdk21() throws Exception {
        var jar = Updraft.class.getProtectionDomain().getCodeSource().getLocation();
        Set<String> faults = new TreeSet<>();
        for (ClassNode type : classesIn(Path.of(jar.toURI()), name -> name.endsWith(".class"))) {
            if (type.version > Opcodes.V21) {
                faults.add(type.name + " has version " + type.version);
            }
            type.methods.forEach(method -> method.instructions.forEach(instruction -> referencesOf(instruction).stream()
                    .filter(reference -> reference.owner().matches("(java|javax|jdk)/.*"))
                    .filter(reference -> !POLYMORPHIC.contains(reference.owner()) && !exists(reference))
                    .forEach(reference -> faults.add(type.name + " uses " + reference))));
        }
        assertEquals(Set.of(), faults);
    }

    private static List<Reference> referencesOf(AbstractInsnNode instruction) {
        return switch (instruction) {
            case MethodInsnNode call -> List.of(new Reference(call.owner, call.name, call.desc));
            case FieldInsnNode access -> List.of(new Reference(access.owner, access.name, access.desc));
            case InvokeDynamicInsnNode site -> {
                List<Reference> references = new ArrayList<>();
                for (Object argument : site.bsmArgs) {
                    if (argument instanceof Handle handle) {
                        references.add(new Reference(handle.getOwner(), handle.getName(), handle.getDesc()));
                    }
                }
                yield references;
            }
            default -> List.of();
        };
    }

    private static boolean exists(Reference reference) {
        return has(reference.owner(), reference.name() + reference.descriptor());
    }

    private static boolean has(String className, String member) {
        ClassNode type = JDK.get(className);
        return type != null
                && (type.methods.stream().anyMatch(method -> member.equals(method.name + method.desc))
                        || type.fields.stream().anyMatch(field -> member.equals(field.name + field.desc))
                        || has(type.superName, member)
                        || type.interfaces.stream().anyMatch(parent -> has(parent, member)));
    }

    private static List<ClassNode> classesIn(Path archive, Predicate<String> wanted) throws IOException {
        try (ZipFile zip = new ZipFile(archive.toFile())) {
            return zip.stream()
                    .filter(entry -> wanted.test(entry.getName()))
                    .map(entry -> {
                        try (var bytes = zip.getInputStream(entry)) {
                            ClassNode type = new ClassNode();
                            new ClassReader(bytes).accept(type, ClassReader.SKIP_DEBUG);
                            return type;
                        } catch (IOException e) {
                            throw new UncheckedIOException(e);
                        }
                    })
                    .toList();
        }
    }
}
