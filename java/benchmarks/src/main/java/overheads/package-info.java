/** What plans cost beside their kernels, and whether the cost stays flat over time. */
package overheads;
