package android.content;

import android.content.res.AssetManager;

/** Stands in for Android's class on the JVM. */
public class Context {
  public AssetManager getAssets() {
    return new AssetManager();
  }
}
