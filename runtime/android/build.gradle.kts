// This plugin takes Gradle 8.13 to 9.5: keep gradle/wrapper within that.
plugins {
    id("com.android.application") version "8.13.0" apply false
    id("com.android.library") version "8.13.0" apply false
}
