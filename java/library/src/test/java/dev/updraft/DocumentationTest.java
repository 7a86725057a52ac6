package dev.updraft;

import static java.util.stream.Collectors.joining;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assertions.fail;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import jdk.jshell.JShell;
import jdk.jshell.Snippet;
import jdk.jshell.SnippetEvent;
import jdk.jshell.TypeDeclSnippet;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Keeps the manual true: each page's Java blocks are run in order, as in jshell, and its links lead somewhere.
 *
 * <p>A comment {@code <!-- given CODE -->} holds set-up that readers need not see. A block that follows {@code <!--
 * from PATH -->} is not run here, but must be part of that file, which other tests run.
 */
class DocumentationTest {
    private static final Path ROOT = Path.of(System.getProperty("updraft.root", "."));
    private static final Pattern SAMPLE = Pattern.compile(
            "(?:<!-- from (?<from>\\S+) -->\\s*)?```java\\n(?<code>.*?)```|<!-- given\\s(?<given>.*?)-->",
            Pattern.DOTALL);
    private static final Pattern LINK = Pattern.compile("]\\((?!https?:|#)([\\w./-]+)[^)]*\\)");
    private static final String IMPORTS = Stream.concat(
                    Stream.of("java.util", "java.util.concurrent", "dev.updraft"),
                    Stream.of("", ".annotations", ".common", ".enums", ".math", ".types", ".types.arrays")
                            .map("uk.ac.manchester.tornado.api"::concat))
            .map(name -> "import " + name + ".*;")
            .collect(joining());

    static List<Path> pages() throws IOException {
        try (Stream<Path> top = Files.list(ROOT);
                Stream<Path> docs = Files.list(ROOT.resolve("docs"))) {
            return Stream.concat(top, docs)
                    .filter(file -> file.toString().endsWith(".md"))
                    .sorted()
                    .toList();
        }
    }

    @ParameterizedTest
    @MethodSource("pages")
    void linksLeadToFiles(Path page) throws IOException {
        String prose = Files.readString(page).replaceAll("(?s)```.*?```|`[^`]*`", "");
        for (MatchResult link : LINK.matcher(prose).results().toList()) {
            assertTrue(Files.exists(page.resolveSibling(link.group(1))), page + " links to " + link.group(1));
        }
    }

    @ParameterizedTest
    @MethodSource("pages")
    void samplesRun(Path page) throws IOException {
        var script = new StringBuilder();
        for (MatchResult sample :
                SAMPLE.matcher(Files.readString(page)).results().toList()) {
            if (sample.group("from") == null) {
                script.append(sample.group(sample.group("given") == null ? "code" : "given"))
                        .append('\n');
            } else {
                String source = squeezed(Files.readString(ROOT.resolve(sample.group("from"))));
                for (String part : sample.group("code").split("\n\n", -1)) {
                    assertTrue(source.contains(squeezed(part)), page + " quotes what is not in the source:\n" + part);
                }
            }
        }
        if (!script.isEmpty()) {
            try (JShell shell = JShell.builder().executionEngine("local").build()) {
                run(shell, IMPORTS + script, page);
            }
        }
    }

    private static void run(JShell shell, String script, Path page) {
        String rest = script;
        while (!rest.isBlank()) {
            var next = shell.sourceCodeAnalysis().analyzeCompletion(rest);
            if (next.source() == null) {
                assertEquals("", rest.replaceAll("//.*", "").strip(), page + " has an unfinished statement");
                return;
            }
            shell.eval(next.source()).forEach(event -> check(shell, event, page));
            rest = next.remaining();
        }
    }

    private static void check(JShell shell, SnippetEvent event, Path page) {
        Snippet snippet = event.snippet();
        if (event.causeSnippet() != null) {
            return;
        }
        String problems =
                shell.diagnostics(snippet).map(d -> d.getMessage(Locale.ROOT)).collect(joining("\n"));
        assertEquals(Snippet.Status.VALID, event.status(), page + ":\n" + snippet.source() + "\n" + problems);
        if (event.exception() != null) {
            fail(page + ":\n" + snippet.source(), event.exception());
        }
        if (snippet instanceof TypeDeclSnippet type && snippet.source().contains("void main(String[]")) {
            run(shell, type.name() + ".main(new String[0]);", page);
        }
    }

    private static String squeezed(String code) {
        return code.replaceAll("\\s", "");
    }
}
