package dev.updraft.jvm;

import java.io.IOException;
import java.io.InputStream;
import java.lang.management.ManagementFactory;
import java.net.URISyntaxException;
import java.net.URL;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.CodeSource;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.Collections;
import java.util.Deque;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.MethodNode;

/**
 * The bytecode of loaded classes. It only makes tasks faster: where it cannot be had, or might not be what was loaded,
 * the user's own method runs on one thread.
 */
final class ClassFiles {
    /** Each class's methods by name and descriptor, or nothing if its bytes cannot be trusted. */
    private static final ClassValue<Optional<Map<String, Code>>> METHODS = new ClassValue<>() {
        @Override
        protected Optional<Map<String, Code>> computeValue(Class<?> type) {
            return Optional.ofNullable(read(type));
        }
    };

    private ClassFiles() {}

    @SuppressWarnings("ReferenceEquality") // There is one platform loader.
    static boolean isJdk(Class<?> type) {
        return type.getClassLoader() == null || type.getClassLoader() == ClassLoader.getPlatformClassLoader();
    }

    /** Loads, without initialising it, the class that code in {@code from} means by an internal name. */
    static @Nullable Class<?> load(String internalName, Class<?> from) {
        try {
            return Class.forName(internalName.replace('/', '.'), false, from.getClassLoader());
        } catch (ClassNotFoundException | LinkageError e) {
            return null;
        }
    }

    /** Returns the code that a class declares or inherits, or null if it is the JDK's, abstract or not to be had. */
    static @Nullable Code find(Class<?> type, String name, String descriptor) {
        String key = name + descriptor;
        Deque<Class<?>> interfaces = new ArrayDeque<>();
        for (Class<?> owner = type; owner != null && !isJdk(owner); owner = owner.getSuperclass()) {
            Map<String, Code> methods =
                    Internals.isRedefined(owner) ? null : METHODS.get(owner).orElse(null);
            Code code = methods == null ? null : methods.get(key);
            if (methods == null || code != null) {
                return withBody(code);
            }
            Collections.addAll(interfaces, owner.getInterfaces());
        }
        Code found = null;
        while (!interfaces.isEmpty()) {
            Class<?> face = interfaces.poll();
            Code code = isJdk(face) || Internals.isRedefined(face)
                    ? null
                    : METHODS.get(face).orElse(Map.of()).get(key);
            if (code != null && (found == null || found.owner.isAssignableFrom(face))) {
                found = code;
            }
            Collections.addAll(interfaces, face.getInterfaces());
        }
        return withBody(found);
    }

    static void forget(Class<?> type) {
        METHODS.remove(type);
    }

    private static @Nullable Code withBody(@Nullable Code code) {
        return code == null || code.is(Opcodes.ACC_ABSTRACT | Opcodes.ACC_NATIVE) ? null : code;
    }

    private static @Nullable Map<String, Code> read(Class<?> type) {
        String resource = type.getName().replace('.', '/') + ".class";
        try (InputStream bytes = type.getResourceAsStream("/" + resource)) {
            if (bytes == null || changedSinceStart(type, resource)) {
                return null;
            }
            ClassNode node = new ClassNode();
            new ClassReader(bytes).accept(node, ClassReader.EXPAND_FRAMES);
            Map<String, Code> methods = new HashMap<>();
            for (MethodNode method : node.methods) {
                methods.put(method.name + method.desc, new Code(type, node.sourceFile, method));
            }
            return methods;
        } catch (IOException | URISyntaxException | RuntimeException unreadable) {
            return null;
        }
    }

    private static boolean changedSinceStart(Class<?> type, String resource) throws IOException, URISyntaxException {
        CodeSource source = type.getProtectionDomain().getCodeSource();
        URL location = source == null ? null : source.getLocation();
        if (location == null || !location.getProtocol().equals("file")) {
            return false;
        }
        Path path = Path.of(location.toURI());
        return Files.getLastModifiedTime(Files.isDirectory(path) ? path.resolve(resource) : path)
                        .toMillis()
                > Start.MILLIS;
    }

    /** When the JVM started. The operating system's answer is up to a second early, which errs on the safe side. */
    private static final class Start {
        static final long MILLIS =
                ModuleLayer.boot().findModule("java.management").isPresent()
                        ? ManagementFactory.getRuntimeMXBean().getStartTime()
                        : ProcessHandle.current()
                                .info()
                                .startInstant()
                                .orElse(Instant.EPOCH)
                                .toEpochMilli();
    }
}
