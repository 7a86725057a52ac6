package dev.updraft.fuzz;

/**
 * The scalar arguments of every generated task.
 *
 * @param n the first
 * @param m the second
 * @param p the third
 */
public record Sizes(int n, int m, int p) {}
