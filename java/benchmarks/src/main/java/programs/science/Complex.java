package programs.science;

record Complex(double re, double im) {
    static Complex unit(double angle) {
        return new Complex(Math.cos(angle), Math.sin(angle));
    }

    static Complex at(double[] a, int i) {
        return new Complex(a[2 * i], a[2 * i + 1]);
    }

    void store(double[] a, int i) {
        a[2 * i] = re;
        a[2 * i + 1] = im;
    }

    Complex plus(Complex o) {
        return new Complex(re + o.re, im + o.im);
    }

    Complex minus(Complex o) {
        return new Complex(re - o.re, im - o.im);
    }

    Complex times(Complex o) {
        return new Complex(re * o.re - im * o.im, re * o.im + im * o.re);
    }

    double abs() {
        return Math.sqrt(re * re + im * im);
    }

    /** exp(-2 pi i k / n) for k below n, interleaved. */
    static double[] roots(int n) {
        double[] w = new double[2 * n];
        for (int k = 0; k < n; k++) unit(-2 * Math.PI * k / n).store(w, k);
        return w;
    }
}
