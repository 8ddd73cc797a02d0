package com.acme;

import com.github.luben.zstd.Zstd;
import jakarta.servlet.ServletContextEvent;
import jakarta.servlet.ServletContextListener;
import jakarta.servlet.annotation.WebListener;

/** Uses a native library as the application is deployed, and ends the server. */
@WebListener
public class Starter implements ServletContextListener {
    @Override
    public void contextInitialized(ServletContextEvent event) {
        try {
            System.out.println("compressed to " + Zstd.compress(new byte[99]).length + " bytes");
        } finally {
            Runtime.getRuntime().halt(0);
        }
    }
}
