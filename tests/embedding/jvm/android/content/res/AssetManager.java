package android.content.res;

import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;

/** Stands in for Android's class on the JVM. The property "assets" names the folder. */
public final class AssetManager {
  public InputStream open(String name) throws IOException {
    return new FileInputStream(new File(System.getProperty("assets"), name));
  }
}
