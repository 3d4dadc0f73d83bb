plugins {
    id("com.android.application")
}

android {
    namespace = "dev.pisr.sample"
    compileSdk = 36
    defaultConfig {
        applicationId = "dev.pisr.sample"
        minSdk = 23
        targetSdk = 36
        versionCode = 1
        versionName = "0.1.0"
    }
}

dependencies {
    implementation(project(":library"))
}
