package dev.updraft.fuzz;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.updraft.fuzz.Program.Transfers;
import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.lang.reflect.Array;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import uk.ac.manchester.tornado.api.GridScheduler;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.WorkerGrid1D;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;

/** One run of a program on the JVM and on the default device. */
record Trial(Program program, Subject subject, Sizes sizes) {
    /**
     * How the two differ.
     *
     * @param kind what stays the same while the program shrinks
     */
    record Difference(String kind, String detail) {}

    /** For a loop with no dependence this notice is a mistake, if only a slow one. */
    private static final String IN_ORDER = "runs in order";

    static Optional<Difference> compare(Program program, Subject subject) throws ReflectiveOperationException {
        for (Sizes sizes : program.runs()) {
            Optional<Difference> difference = new Trial(program, subject, sizes).compare();
            if (difference.isPresent()) {
                return difference;
            }
        }
        return Optional.empty();
    }

    private Optional<Difference> compare() throws ReflectiveOperationException {
        Object[] expected = arrays();
        Object[] actual = arrays();
        Optional<RuntimeException> thrown = thrownBy(() -> {
            for (int k = 0; k < executions(); k++) {
                subject.call(expected, sizes);
            }
        });
        var notices = new ByteArrayOutputStream();
        PrintStream errors = System.err;
        System.setErr(new PrintStream(notices, true, UTF_8));
        Optional<RuntimeException> reported;
        try {
            reported = thrownBy(() -> execute(actual));
        } finally {
            System.setErr(errors);
        }
        String said = notices.toString(UTF_8);
        errors.print(said);
        if (reported.isPresent() && (thrown.isEmpty() || !isPossible(reported.get(), thrown.get()))) {
            String headline = reported.get().toString().lines().findFirst().orElse("");
            String wanted =
                    thrown.map(exception -> "\nThe JVM throws " + exception).orElse("");
            return Optional.of(
                    new Difference(headline.replaceAll("`[^`]*`|\\w*\\d+\\w*", "_"), reported.get() + wanted));
        }
        if (thrown.isPresent() && reported.isEmpty()) {
            return Optional.of(new Difference("nothing is thrown", "The JVM throws " + thrown.get()));
        }
        if (said.contains(IN_ORDER) && !(program.launch() instanceof Program.Loops loops && loops.dependent())) {
            return Optional.of(
                    new Difference(said.substring(said.indexOf(IN_ORDER)).replaceAll("\\d|\n.*", ""), said.strip()));
        }
        // The host's arrays stay as they were if the execution throws, or if they are not copied back.
        Object[] visible = arrays();
        for (int k = 0; k < visible.length && thrown.isEmpty(); k++) {
            Operand owner = program.operands().get(k).owner();
            if (transfers() != Transfers.RESIDENT
                    || owner.equals(program.operands().getLast().owner())) {
                visible[k] = expected[k];
            }
        }
        return compareArrays(visible, actual);
    }

    private Transfers transfers() {
        return program.launch() instanceof Program.Loops loops ? loops.transfers() : Transfers.ONCE;
    }

    private int executions() {
        return switch (transfers()) {
            case ONCE -> 1;
            case RESIDENT -> 2;
            case EACH_TIME -> 3;
        };
    }

    private Object[] arrays() throws ReflectiveOperationException {
        List<Object> arrays = new ArrayList<>();
        for (Operand operand : program.operands()) {
            int owner = program.operands().indexOf(operand.owner());
            arrays.add(owner < arrays.size() ? arrays.get(owner) : operand.create(sizes));
        }
        return arrays.toArray();
    }

    private static Optional<RuntimeException> thrownBy(Runnable work) {
        try {
            work.run();
            return Optional.empty();
        } catch (RuntimeException exception) {
            return Optional.of(exception);
        }
    }

    private void execute(Object[] arrays) {
        boolean resident = transfers() == Transfers.RESIDENT;
        var graph = new TaskGraph("fuzz")
                .transferToDevice(
                        resident ? DataTransferMode.FIRST_EXECUTION : DataTransferMode.EVERY_EXECUTION, arrays);
        subject.addTasks(graph, arrays, sizes);
        graph.transferToHost(
                DataTransferMode.EVERY_EXECUTION, resident ? new Object[] {arrays[arrays.length - 1]} : arrays);
        try (var plan = new TornadoExecutionPlan(graph.snapshot())) {
            if (program.launch() instanceof Program.Groups groups) {
                var grid = new WorkerGrid1D(sizes.n() * groups.groupSize());
                grid.setLocalWork(groups.groupSize(), 1, 1);
                plan.withGridScheduler(new GridScheduler("fuzz.t0", grid));
            }
            for (int k = 0; k < executions(); k++) {
                plan.execute();
            }
        } catch (TornadoExecutionPlanException exception) {
            throw new IllegalStateException(exception);
        }
    }

    /** Of the iterations that fail, a device may report any. */
    private boolean isPossible(RuntimeException reported, RuntimeException first) throws ReflectiveOperationException {
        if (!(program.launch() instanceof Program.Iterations)) {
            return reported instanceof IndexOutOfBoundsException && first instanceof IndexOutOfBoundsException;
        }
        Object[] arrays = arrays();
        for (int i = sizes.n(); i < sizes.m(); i++) {
            var alone = new Sizes(i, i + 1, sizes.p());
            if (thrownBy(() -> subject.call(arrays, alone))
                    .filter(thrown -> thrown.toString().equals(reported.toString()))
                    .isPresent()) {
                return true;
            }
        }
        return false;
    }

    /** Boxed numbers are equal when their bits are, and all NaNs count as equal. */
    private Optional<Difference> compareArrays(Object[] expected, Object[] actual) throws ReflectiveOperationException {
        for (int k = 0; k < expected.length; k++) {
            Operand operand = program.operands().get(k);
            Object wanted = operand.element.contents(expected[k]);
            Object found = operand.element.contents(actual[k]);
            for (int i = Objects.deepEquals(wanted, found) ? Array.getLength(wanted) : 0;
                    i < Array.getLength(wanted);
                    i++) {
                if (!Array.get(wanted, i).equals(Array.get(found, i))) {
                    Object initial = Array.get(operand.element.contents(operand.create(sizes)), i);
                    String detail = "With %s, %s[%d] is %s, not %s. It started as %s."
                            .formatted(sizes, operand.name, i, Array.get(found, i), Array.get(wanted, i), initial);
                    return Optional.of(new Difference("a wrong result", detail));
                }
            }
        }
        return Optional.empty();
    }
}
