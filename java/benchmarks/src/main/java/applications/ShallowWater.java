package applications;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Dam breaks on a periodic pond: finite volumes with Rusanov's flux, and a time step from the fastest wave. */
final class ShallowWater implements Problem {
    private static final float G = 9.81f;

    record State(float h, float hu, float hv) {
        State plus(State o) {
            return new State(h + o.h, hu + o.hu, hv + o.hv);
        }

        State minus(State o) {
            return new State(h - o.h, hu - o.hu, hv - o.hv);
        }

        State times(float s) {
            return new State(h * s, hu * s, hv * s);
        }

        State turned() {
            return new State(h, hv, hu);
        }

        float speed() {
            return Math.abs(hu / h) + (float) Math.sqrt(G * h);
        }

        State flux() {
            float u = hu / h;
            return new State(hu, hu * u + 0.5f * G * h * h, hv * u);
        }
    }

    record Pond(int n, float[] h, float[] hu, float[] hv) {
        Pond(int n) {
            this(n, new float[n * n], new float[n * n], new float[n * n]);
        }

        State at(int x, int y) {
            int i = (y + n) % n * n + (x + n) % n;
            return new State(h[i], hu[i], hv[i]);
        }

        void set(int i, State s) {
            h[i] = s.h();
            hu[i] = s.hu();
            hv[i] = s.hv();
        }
    }

    private final int n, steps;
    private final float[] initial;
    private final Pond even, odd;

    ShallowWater(boolean large) {
        n = large ? 2000 : 48;
        steps = large ? 20 : 4;
        initial = new float[n * n];
        for (int i = 0; i < n * n; i++) initial[i] = 1 + Hash.unit(1, i / n / 20 * 1000 + i % n / 20);
        even = new Pond(n);
        odd = new Pond(n);
    }

    static State rusanov(State left, State right) {
        float speed = Math.max(left.speed(), right.speed());
        return left.flux()
                .plus(right.flux())
                .minus(right.minus(left).times(speed))
                .times(0.5f);
    }

    static void step(Pond from, Pond to) {
        int n = from.n();
        float fastest = 0;
        for (@Parallel int i = 0; i < n * n; i++) {
            var cell = new State(from.h()[i], from.hu()[i], from.hv()[i]);
            fastest = Math.max(fastest, Math.max(cell.speed(), cell.turned().speed()));
        }
        float dt = 0.4f / fastest;
        for (@Parallel int y = 0; y < n; y++) {
            for (@Parallel int x = 0; x < n; x++) {
                State c = from.at(x, y);
                State across = rusanov(c, from.at(x + 1, y)).minus(rusanov(from.at(x - 1, y), c));
                State down = rusanov(c.turned(), from.at(x, y + 1).turned())
                        .minus(rusanov(from.at(x, y - 1).turned(), c.turned()));
                to.set(y * n + x, c.minus(across.plus(down.turned()).times(dt)));
            }
        }
    }

    void simulate() {
        for (@Parallel int i = 0; i < initial.length; i++) even.set(i, new State(initial[i], 0, 0));
        for (int s = 0; s < steps; s += 2) {
            step(even, odd);
            step(odd, even);
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("simulate", () -> simulate());
    }

    @Override
    public void onJvm() {
        simulate();
    }

    @Override
    public Object[] results() {
        return new Object[] {even.hu(), even.hv(), even.h()};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
