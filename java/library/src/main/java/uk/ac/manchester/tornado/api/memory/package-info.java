/** Device memory. */
package uk.ac.manchester.tornado.api.memory;
