/** Quantised dot products, and helpers for reports. */
package uk.ac.manchester.tornado.api.utils;
