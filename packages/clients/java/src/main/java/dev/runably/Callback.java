package dev.runably;

/**
 * A function that the server calls. It has a thread to itself, which is interrupted once its result
 * is no longer wanted.
 */
@FunctionalInterface
public interface Callback<P, R> {
  R call(P params) throws Exception;
}
