package dev.updraft.bridge;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;

/** A Linux file that is in no folder, for a container in which no folder is both private and executable. */
final class MemoryFile {
    private static final byte[] NAME = "updraft\0".getBytes(StandardCharsets.US_ASCII);
    private static final int CLOSE_ON_EXEC = 0x1;

    /** Linux 6.3 and later may need this flag before the file can be executed. Older kernels refuse it. */
    private static final int EXECUTABLE = 0x10;

    private MemoryFile() {}

    /** Creates an empty file. It stays open, because the dynamic linker knows a library by its path. */
    @SuppressWarnings("restricted")
    static Path create() throws IOException {
        int descriptor;
        try (Arena arena = Arena.ofConfined()) {
            Linker linker = Linker.nativeLinker();
            MethodHandle create = linker.downcallHandle(
                    linker.defaultLookup().find("memfd_create").orElseThrow(),
                    FunctionDescriptor.of(ValueLayout.JAVA_INT, ValueLayout.ADDRESS, ValueLayout.JAVA_INT));
            MemorySegment name = arena.allocate(NAME.length).copyFrom(MemorySegment.ofArray(NAME));
            descriptor = (int) create.invokeExact(name, CLOSE_ON_EXEC | EXECUTABLE);
            descriptor = descriptor >= 0 ? descriptor : (int) create.invokeExact(name, CLOSE_ON_EXEC);
        } catch (Throwable e) {
            throw new IOException("memfd_create cannot be called", e);
        }
        if (descriptor < 0) {
            throw new IOException("memfd_create failed");
        }
        return Path.of("/proc/self/fd", Integer.toString(descriptor));
    }
}
