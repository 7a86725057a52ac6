/** What the API throws. A kernel's own exceptions come out of {@code execute()} unwrapped. */
package uk.ac.manchester.tornado.api.exceptions;
