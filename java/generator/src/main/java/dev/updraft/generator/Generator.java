package dev.updraft.generator;

import freemarker.core.Environment;
import freemarker.template.Configuration;
import freemarker.template.TemplateDirectiveBody;
import freemarker.template.TemplateDirectiveModel;
import freemarker.template.TemplateException;
import freemarker.template.TemplateExceptionHandler;
import freemarker.template.TemplateModel;
import java.io.IOException;
import java.io.Writer;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Objects;

/**
 * Expands FreeMarker templates into Java sources, so that a family of similar classes is written once.
 *
 * <p>Every {@code *.ftl} file directly in the template folder is run; subfolders hold what they import. The body of
 * each {@code <@java package="a.b" name="C">} directive becomes the file {@code a/b/C.java}, after its package line.
 */
public final class Generator {
    private Generator() {}

    /** Takes the template folder and the output folder. */
    public static void main(String[] args) throws IOException, TemplateException {
        Path templates = Path.of(args[0]);
        Path output = Path.of(args[1]);

        var configuration = new Configuration(Configuration.VERSION_2_3_34);
        configuration.setDirectoryForTemplateLoading(templates.toFile());
        configuration.setDefaultEncoding("UTF-8");
        configuration.setNumberFormat("c");
        configuration.setInterpolationSyntax(Configuration.DOLLAR_INTERPOLATION_SYNTAX);
        configuration.setTemplateExceptionHandler(TemplateExceptionHandler.RETHROW_HANDLER);
        configuration.setLogTemplateExceptions(false);

        try (DirectoryStream<Path> files = Files.newDirectoryStream(templates, "*.ftl")) {
            for (Path file : files) {
                String template = templates.relativize(file).toString();
                var model = Map.of("java", new SourceDirective(template, output));
                configuration.getTemplate(template).process(model, Writer.nullWriter());
            }
        }
    }

    private static final class SourceDirective implements TemplateDirectiveModel {
        private final String template;
        private final Path output;

        SourceDirective(String template, Path output) {
            this.template = template;
            this.output = output;
        }

        @Override
        @SuppressWarnings("rawtypes") // FreeMarker's interface has no type arguments.
        public void execute(Environment environment, Map parameters, TemplateModel[] loop, TemplateDirectiveBody body)
                throws IOException, TemplateException {
            String packageName = required(parameters, "package");
            Path folder = Files.createDirectories(output.resolve(packageName.replace('.', '/')));
            try (Writer source = Files.newBufferedWriter(folder.resolve(required(parameters, "name") + ".java"))) {
                source.write("// Generated from " + template + ".\npackage " + packageName + ";\n\n");
                body.render(source);
            }
        }

        private String required(Map<?, ?> parameters, String name) {
            return Objects.requireNonNull(parameters.get(name), template + ": <@java> needs " + name)
                    .toString();
        }
    }
}
