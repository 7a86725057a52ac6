package dev.updraft.compilers;

import static dev.updraft.compilers.Kernels.assertSameAsJvm;
import static dev.updraft.compilers.Kernels.load;
import static dev.updraft.compilers.Kernels.onDevice;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import clojure.java.api.Clojure;
import groovy.lang.GroovyClassLoader;
import java.util.function.BiConsumer;
import org.codehaus.janino.SimpleCompiler;
import org.junit.jupiter.api.Test;
import org.springframework.aop.framework.ProxyFactory;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.exceptions.TornadoBailoutRuntimeException;

/** Kernels in classes that were made while the program ran, and have no file. */
final class GeneratedClassesTest {
    private static final String GROOVY = """
            class Kernel implements java.util.function.BiConsumer<int[], int[]> {
                void accept(int[] inputs, int[] outputs) {
                    for (int i = 0; i < inputs.length; i++) outputs[i] = inputs[i] * inputs[i] + inputs[-1]
                }
            }
            """;

    /** Spring makes a subclass of it. */
    static class Bean {
        public void square(int[] inputs, int[] outputs) {
            for (@Parallel int i = 0; i < inputs.length; i++) {
                outputs[i] = inputs[i] * inputs[i];
            }
        }
    }

    private static void assertAdvised(BiConsumer<int[], int[]> kernel, String advice) {
        String message = String.valueOf(assertThrows(TornadoBailoutRuntimeException.class, () -> onDevice(kernel, 1))
                .getMessage());
        assertTrue(message.contains(advice), message);
    }

    private static BiConsumer<int[], int[]> groovy(String source) throws Exception {
        var loader = new GroovyClassLoader();
        return load(loader, loader.parseClass(source).getName());
    }

    @Test
    void janino() throws Exception {
        var compiler = new SimpleCompiler();
        compiler.cook("""
                public class Kernel implements java.util.function.BiConsumer {
                    public void accept(Object from, Object to) {
                        int[] inputs = (int[]) from, outputs = (int[]) to;
                        for (int i = 0; i < inputs.length; i++) outputs[i] = Math.abs(inputs[i] - 7);
                    }
                }
                """);
        assertSameAsJvm(load(compiler.getClassLoader(), "Kernel"));
    }

    @Test
    void groovyMustBeCompiledStatically() throws Exception {
        assertSameAsJvm(groovy("@groovy.transform.CompileStatic " + GROOVY));
        assertAdvised(groovy(GROOVY), "@CompileStatic");
    }

    @Test
    @SuppressWarnings("unchecked")
    void clojure() {
        assertSameAsJvm((BiConsumer<int[], int[]>)
                Clojure.var("clojure.core", "load-string").invoke("""
                        (defn square ^long [^long x] (* x x))
                        (reify java.util.function.BiConsumer
                          (accept [_ from to]
                            (let [^ints inputs from ^ints outputs to]
                              (dotimes [i (alength inputs)]
                                (aset outputs i (int (inc (square (aget inputs i)))))))))
                        """));
    }

    @Test
    void springsProxyWorksUnlessItIntercepts() {
        var factory = new ProxyFactory(new Bean());
        factory.setProxyTargetClass(true);
        assertAdvised(((Bean) factory.getProxy())::square, "inside the bean's method");
        var direct = new ProxyFactory(new Bean());
        direct.setProxyTargetClass(true);
        direct.setFrozen(true);
        assertSameAsJvm(((Bean) direct.getProxy())::square);
    }
}
