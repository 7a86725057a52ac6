package dev.updraft.jvm;

import dev.updraft.jvm.Effects.Trait;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import org.objectweb.asm.Type;
import org.objectweb.asm.tree.analysis.Analyzer;
import org.objectweb.asm.tree.analysis.AnalyzerException;
import org.objectweb.asm.tree.analysis.Frame;

/**
 * Finds the {@link Effects} of a call by abstract interpretation, following callees with what is known of their
 * arguments. It misses no access to shared memory, unless it reports unknown code.
 */
final class Analysis {
    private static final int MAX_DEPTH = 24;
    private static final int MAX_INSTRUCTIONS = 400_000;

    private final Set<Object> changingKinds;
    private final Map<List<Object>, Effects> known = new HashMap<>();
    private final Set<Code> active = new HashSet<>();
    private int instructions;

    private Analysis(Set<Object> changingKinds) {
        this.changingKinds = changingKinds;
    }

    /**
     * Returns the effects that a question finds. A {@link Place} is looked at before the code runs, so none may lead
     * through memory that the code writes. A first pass learns what that is.
     */
    static Effects of(Function<Analysis, Effects> question) {
        Effects first = question.apply(new Analysis(Set.of()));
        Set<Object> written = first.writtenKinds();
        boolean movesPlaces =
                written.stream().anyMatch(kind -> kind instanceof Member || kind == Effects.Element.REFERENCE);
        return movesPlaces ? question.apply(new Analysis(written)) : first;
    }

    /** Tells whether the code under study writes memory of a kind. */
    boolean changes(Object kind) {
        return changingKinds.contains(kind);
    }

    Effects call(Callee callee, List<Fact> arguments) {
        Class<?> receiver = callee.virtual() ? arguments.getFirst().exact() : null;
        Lambda lambda = receiver == null || callee.declared() != null ? null : Lambda.of(receiver);
        if (lambda != null && callee.isAbstract()) {
            return call(lambda, arguments);
        }
        Effects effects = KnownCalls.of(callee, arguments);
        if (effects != null) {
            return effects;
        }
        Code code = callee.resolve(receiver);
        if (code != null) {
            return run(code, arguments);
        }
        effects = unknown();
        for (int k : callee.reducedParameters()) {
            effects.reduced.add(arguments.get(k));
        }
        return effects;
    }

    private Effects call(Lambda lambda, List<Fact> arguments) {
        Fact closure = arguments.getFirst();
        List<Fact> operands = new ArrayList<>();
        for (Member capture : lambda.captures()) {
            Place place = closure.place() == null ? null : new Place.InField(closure.place(), capture);
            operands.add(capture.field.getType().isPrimitive() ? Fact.opaque(1) : closure.child(place));
        }
        operands.addAll(arguments.subList(1, arguments.size()));
        return call(lambda.target(), operands);
    }

    static Effects unknown() {
        Effects effects = new Effects();
        effects.traits.add(Trait.UNKNOWN_CODE);
        effects.result = Fact.shared(null);
        return effects;
    }

    /** Returns the effects of running a method on the arguments, receiver first. */
    Effects run(Code code, List<Fact> arguments) {
        List<Object> key = List.of(code, arguments);
        Effects effects = known.get(key);
        if (effects != null) {
            return effects;
        }
        instructions += code.method.instructions.size();
        if (active.size() == MAX_DEPTH || instructions > MAX_INSTRUCTIONS || !active.add(code)) {
            return unknown();
        }
        try {
            effects = interpret(code, arguments);
        } catch (AnalyzerException e) {
            effects = unknown();
        } finally {
            active.remove(code);
        }
        known.put(key, effects);
        return effects;
    }

    private Effects interpret(Code code, List<Fact> arguments) throws AnalyzerException {
        Facts facts = new Facts(this, code, arguments);
        Frame<Fact>[] settled = new Analyzer<>(facts).analyze(Type.getInternalName(code.owner), code.method);
        facts.effects = new Effects();
        new FinalPass(code, facts, settled).run();
        Effects effects = facts.effects;
        effects.classes.add(code.owner);
        if (!code.parallelLoops().isEmpty()) {
            effects.traits.add(Trait.PARALLEL_LOOP);
        }
        code.reducedParameters().forEach(k -> effects.reduced.add(arguments.get(k)));
        return effects;
    }
}
