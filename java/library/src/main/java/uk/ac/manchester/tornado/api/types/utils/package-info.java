/** Comparisons, formats and sampling for the data types. */
package uk.ac.manchester.tornado.api.types.utils;
