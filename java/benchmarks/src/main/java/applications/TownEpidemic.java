package applications;

import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** An epidemic among people who meet at home and at work. Workplaces close while many are infectious. */
@SuppressWarnings("EnumOrdinal") // The curve has a column for each stage.
final class TownEpidemic implements Problem {
    private static final int DAYS = 60, STAGES = 4;
    private final Person[] people;
    private final int[] sickAtHome, sickAtWork, curve = new int[DAYS * STAGES];

    private enum Stage {
        SUSCEPTIBLE,
        EXPOSED,
        INFECTIOUS,
        RECOVERED
    }

    private static final class Person {
        final int home, work;
        Stage stage = Stage.SUSCEPTIBLE;
        int daysLeft;

        Person(int home, int work) {
            this.home = home;
            this.work = work;
        }

        void enter(Stage next, int days) {
            stage = next;
            daysLeft = days;
        }
    }

    TownEpidemic(boolean large) {
        people = new Person[large ? 2_000_000 : 4000];
        sickAtHome = new int[people.length / 4];
        sickAtWork = new int[people.length / 20];
        Arrays.setAll(people, i -> new Person(i / 4, Hash.below(1, i, sickAtWork.length)));
    }

    private void live(int i, int day, boolean closed) {
        Person person = people[i];
        switch (person.stage) {
            case SUSCEPTIBLE -> {
                int risk = 80 * sickAtHome[person.home] + (closed ? 4 : 20) * sickAtWork[person.work];
                if (risk > 0 && Hash.below(2, (long) day * people.length + i, 1000) < risk) {
                    person.enter(Stage.EXPOSED, 2 + Hash.below(3, i, 3));
                }
            }
            case EXPOSED -> {
                if (--person.daysLeft == 0) person.enter(Stage.INFECTIOUS, 4 + Hash.below(4, i, 5));
            }
            case INFECTIOUS -> {
                if (--person.daysLeft == 0) person.enter(Stage.RECOVERED, 0);
            }
            case RECOVERED -> {}
        }
    }

    private void simulate() {
        Arrays.fill(curve, 0);
        for (@Parallel int i = 0; i < people.length; i++) {
            people[i].enter(i % 499 == 0 ? Stage.INFECTIOUS : Stage.SUSCEPTIBLE, 5);
        }
        for (int day = 0; day < DAYS; day++) {
            Arrays.fill(sickAtHome, 0);
            Arrays.fill(sickAtWork, 0);
            for (Person person : people) {
                curve[day * STAGES + person.stage.ordinal()]++;
                if (person.stage == Stage.INFECTIOUS) {
                    sickAtHome[person.home]++;
                    sickAtWork[person.work]++;
                }
            }
            boolean closed = curve[day * STAGES + Stage.INFECTIOUS.ordinal()] > people.length / 20;
            for (@Parallel int i = 0; i < people.length; i++) live(i, day, closed);
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, (Object) people)
                .task("simulate", () -> simulate())
                .transferToHost(DataTransferMode.UNDER_DEMAND, curve);
    }

    @Override
    public void onJvm() {
        simulate();
    }

    @Override
    public Object[] results() {
        return new Object[] {curve};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
