package programs.science;

import java.util.function.DoubleBinaryOperator;

/** Two sine modes on an n by n grid with zero edges. Linear schemes damp each by a known factor. */
record Modes(int n) {
    double[] field(double first, double second) {
        double[] a = wave(2), b = wave(3), c = wave(9), d = wave(14), u = new double[n * n];
        for (int i = 0; i < n; i++)
            for (int j = 0; j < n; j++) u[i * n + j] = first * a[i] * b[j] + second * c[i] * d[j];
        return u;
    }

    private double[] wave(int k) {
        double[] w = new double[n];
        for (int i = 1; i < n - 1; i++) w[i] = Math.sin(Math.PI * k * i / (n - 1));
        return w;
    }

    double error(double[] u, DoubleBinaryOperator damping) {
        double h = Math.PI / (n - 1), worst = 0;
        double[] want = field(damping.applyAsDouble(2 * h, 3 * h), damping.applyAsDouble(9 * h, 14 * h));
        for (int i = 0; i < u.length; i++) worst = Math.max(worst, Math.abs(u[i] - want[i]));
        return worst;
    }
}
