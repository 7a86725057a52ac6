package dev.updraft.fuzz;

import java.io.IOException;
import java.io.StringWriter;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import javax.tools.JavaCompiler;
import javax.tools.StandardJavaFileManager;
import javax.tools.ToolProvider;

/** Programs that one run of javac compiled, in a temporary folder. */
final class Batch implements AutoCloseable {
    private static final JavaCompiler JAVAC = ToolProvider.getSystemJavaCompiler();
    /** It is kept, since it caches the class path's index. */
    private static final StandardJavaFileManager FILES = JAVAC.getStandardFileManager(null, null, null);

    private final Path folder;
    private final URLClassLoader loader;

    private Batch(Path folder) throws IOException {
        this.folder = folder;
        loader = new URLClassLoader(new URL[] {folder.toUri().toURL()}, Batch.class.getClassLoader());
    }

    static Batch compile(List<Program> programs) throws IOException {
        var batch = new Batch(Files.createTempDirectory("updraft-fuzz"));
        List<Path> sources = new ArrayList<>();
        for (Program program : programs) {
            String name = "Kernel" + sources.size();
            sources.add(Files.writeString(batch.folder.resolve(name + ".java"), program.source(name)));
        }
        var messages = new StringWriter();
        List<String> options = List.of("-g", "-proc:none", "-nowarn", "-d", batch.folder.toString());
        if (!sources.isEmpty()
                && !JAVAC.getTask(messages, FILES, null, options, null, FILES.getJavaFileObjectsFromPaths(sources))
                        .call()) {
            batch.close();
            throw new IllegalStateException("The generator wrote invalid Java:\n" + messages);
        }
        // The JVM device does not trust a class file that is newer than the process, and would just call its methods.
        try (var files = Files.list(batch.folder)) {
            for (Path file : files.toList()) {
                Files.setLastModifiedTime(file, FileTime.fromMillis(0));
            }
        }
        return batch;
    }

    Subject subject(int position) throws ReflectiveOperationException {
        return loader.loadClass("Kernel" + position)
                .asSubclass(Subject.class)
                .getConstructor()
                .newInstance();
    }

    @Override
    public void close() throws IOException {
        loader.close();
        try (var paths = Files.walk(folder)) {
            for (Path path : paths.sorted(Comparator.reverseOrder()).toList()) {
                Files.delete(path);
            }
        }
    }
}
